"""A diagnostic, with a table and a figure: how often is an answer's last digit right?"""

from matplotlib.figure import Figure

import compgen


@compgen.DIAGNOSTICS.register("last-digit")
class LastDigit(compgen.Diagnostic):
    def measure(self, split, rows, measures, data):
        right = sum((row["prediction"] or "")[-1:] == row["target"][-1] for row in rows)
        measures.share((split, "last digit", ""), right, len(rows))

    def section(self, summary, results):
        cells = [[row.model, row.split, f"{100 * row.mean:.1f}"] for row in summary.itertuples()]
        table = compgen.Table("last_digit", "Last digit right (%)", ["model", "split", "right"], cells, text_columns=2)
        figure = Figure(figsize=(3.3, 2.2), layout="constrained")
        axes = figure.subplots()
        axes.barh(summary["model"] + ", " + summary["split"], 100 * summary["mean"])
        axes.set_xlabel("Last digit right (%)")
        chart = compgen.Chart("last_digit", "How often the last digit is right.", figure, summary)
        return compgen.Section("Last digit", [table], [chart], numbers={"last_digit": summary})

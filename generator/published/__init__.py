"""The datasets of Jamanjyothi 2026, *Partial Competence and Limited Transfer* (Apache-2.0)."""

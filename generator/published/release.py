"""Facts about the release: each file's buckets, header values and hash, and the authors' results."""

from typing import NamedTuple

FOLDER = "datasets_v2"
CITATION = "Jamanjyothi and Kasztelnik 2026, Partial Competence and Limited Transfer"


class PublishedBucket(NamedTuple):
    ops: int
    depth: int
    shape: str
    rows: int
    seed: int


class PublishedFile(NamedTuple):
    """The timestamp and commit are the release's own header values, restated to match its bytes."""

    study: str
    split: str
    buckets: list[PublishedBucket]
    timestamp: str
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.study}/{self.split}.json"

    @property
    def commit(self) -> str:
        if self.split == "test":
            return "f6364927d04801ec914630edf91e11663e484f6f"
        return "f5044574212d2a41e5091456096e0841cf5ae6f8"


def _mix(two: int, three_balanced: int, three_chain: int, seed: int) -> list[PublishedBucket]:
    return [
        PublishedBucket(2, 2, "balanced", two, seed),
        PublishedBucket(3, 2, "balanced", three_balanced, seed + 1),
        PublishedBucket(3, 3, "chain", three_chain, seed + 2),
    ]


# In the order generated, which matters: each file avoids the rows of those before it.
FILES = [
    PublishedFile(
        "study1",
        "train",
        _mix(2666, 2667, 2667, seed=42),
        "2026-07-13T15:38:25.850407+00:00",
        "8caff1f62e7cf68110d39c1f5821352320862576f8dd19653e744765294bf802",
    ),
    PublishedFile(
        "study1",
        "val",
        _mix(333, 333, 334, seed=4242),
        "2026-07-13T15:38:25.955574+00:00",
        "8b570c78f40d91aa8f6b095fa0e9d2fffafdeb2c5a6cb5156f9cd4165ad9898c",
    ),
    PublishedFile(
        "study1",
        "ood_ops4",
        [PublishedBucket(4, 3, "balanced", 1000, 424246)],
        "2026-07-13T15:38:25.998613+00:00",
        "0611018c68effd54df5fdd0ea7e8b734a64c7fab01c81e73c84a68cf15603546",
    ),
    PublishedFile(
        "study1",
        "ood_ops5",
        [PublishedBucket(5, 3, "balanced", 1000, 424247)],
        "2026-07-13T15:38:26.049720+00:00",
        "84363acae1a2ca8f3df1cad732de146e252f06909862e933a6c2b878f2dc0636",
    ),
    PublishedFile(
        "study1",
        "ood_ops6",
        [PublishedBucket(6, 3, "balanced", 1000, 424248)],
        "2026-07-13T15:38:26.117011+00:00",
        "c649378aad2bdc12f5afc5e572352577c755e39a7d8c1d8b3f0299c7f3fb87e5",
    ),
    PublishedFile(
        "study1",
        "ood_ops7",
        [PublishedBucket(7, 3, "balanced", 1000, 424249)],
        "2026-07-13T15:38:26.210382+00:00",
        "118932f93b2c237444547762f3f2fc21c87a8b6ca5db153ad801e73a8057a019",
    ),
    PublishedFile(
        "study2",
        "train",
        [PublishedBucket(3, 2, "balanced", 8000, 43)],
        "2026-07-13T15:38:26.410573+00:00",
        "af916f2d66a09496708db9c167a65fbb46513e057fc5ca51697e5eaf152e5616",
    ),
    PublishedFile(
        "study2",
        "val",
        [PublishedBucket(3, 2, "balanced", 1000, 4343)],
        "2026-07-13T15:38:26.515448+00:00",
        "eff26a990f9693369f2adc53e2aa2baea649b3fa214c3cf7fe49af6082acf6e8",
    ),
    PublishedFile(
        "study2",
        "ood",
        [PublishedBucket(3, 3, "chain", 1000, 434343)],
        "2026-07-13T15:38:26.554077+00:00",
        "ef21ec287bc48ed1534711bd05a04b5feb0269f5c1883a57003e4528a685b78e",
    ),
    PublishedFile(
        "study1",
        "test",
        _mix(333, 333, 334, seed=5252),
        "2026-08-09T13:05:58.168047+00:00",
        "e516228da873a23266540a291539cf9d9bb926cb5bb3ccec0345518edb1b2493",
    ),
    PublishedFile(
        "study2",
        "test",
        [PublishedBucket(3, 2, "balanced", 1000, 5353)],
        "2026-08-09T13:05:58.208181+00:00",
        "35ce6b1d5d8f7163a467b312e212a9b583688bf13e260264366bffa9b0d912b3",
    ),
]

# Exact match in percent, for seeds 0, 1 and 2.
ACCURACY = {
    "study1": {
        "lstm": {
            "train": (87.5, 92.3, 92.0),
            "val": (35.1, 35.9, 36.1),
            "test": (33.6, 35.5, 34.6),
            "ood_ops4": (14.4, 16.4, 13.7),
            "ood_ops5": (9.5, 7.7, 7.5),
            "ood_ops6": (2.8, 2.8, 2.5),
            "ood_ops7": (2.1, 2.5, 1.8),
        },
        "transformer": {
            "train": (92.3, 96.3, 94.8),
            "val": (7.5, 6.8, 7.5),
            "test": (7.9, 7.7, 7.9),
            "ood_ops4": (1.2, 0.4, 0.4),
            "ood_ops5": (0.5, 0.7, 0.5),
            "ood_ops6": (0.1, 0.5, 0.4),
            "ood_ops7": (0.6, 0.3, 0.2),
        },
    },
    "study2": {
        "lstm": {
            "train": (93.5, 100.0, 96.2),
            "val": (32.5, 30.1, 32.0),
            "test": (31.8, 31.6, 28.0),
            "ood": (7.0, 7.8, 6.3),
        },
        "transformer": {
            "train": (5.9, 96.4, 14.5),
            "val": (3.7, 4.2, 3.8),
            "test": (1.9, 2.8, 2.1),
            "ood": (2.0, 3.1, 2.9),
        },
    },
}

"""Bounds on what is read, set well above real use. docs/studies.md lists them."""

STUDY_FILE_BYTES = 1 << 20
YAML_NESTING = 32
YAML_VALUES = 100_000  # counted with every alias expanded
EXTENDS_CHAIN = 16
RUNS = 10_000

COUNT = 10**9  # of any count that has no limit of its own, such as epochs
EPOCH_STEPS = 5_000_000  # an epoch's batches are listed before it starts
WIDTH = 1 << 18  # of a layer
SEQUENCE_TOKENS = 1_000_000
REPETITIONS = 10_000  # of work that is done for every row, such as shots in its prompt
SEED = 10**40  # above the 128 bits of numpy's SeedSequence

DATA_FILE_BYTES = 2 << 30  # counted after decompression
RECORD_FILE_BYTES = 64 << 20  # checksum lists, manifests, run.json
ROWS = 20_000_000
TEXT_CHARACTERS = 100_000  # of one input or answer
EXPRESSION_DIGITS = 4_000  # Python refuses to print integers much longer
BRACKET_NESTING = 1_000

GENERATED_OPERATORS = 200
GENERATED_OPERAND = 10**12
DIVISION_OPERAND = 10**6
GENERATED_DIGITS = 250
LISTOPS_DEPTH = 100
LISTOPS_TOKENS = 20_000
MCD_POOL = 2_000_000  # operators in all its rows
DIGIT_OPERAND = 1_000  # digits of one operand of digit arithmetic

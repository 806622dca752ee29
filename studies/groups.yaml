# How `list` shows the bundled studies: those to try first, and then a heading for each folder.
first: [quick, fair-comparison, battery]
headings:
  battery: Standard tests of compositional generalization
  expressions: Expression trees (Jamanjyothi and Kasztelnik)
  controls: Sweeps and controls for those studies
  factors: One factor at a time
  methods: Methods that may generalize further
  digits: Digit arithmetic (Lee et al.; Cho et al.)
  calculon: Decomposing numbers (Muffo et al.)
  ladder: Where a tiny GPT fails on three digits
  carries: Carry sub-tasks and SoRL (after Quirke et al.)
  sequences: Standard tasks of length generalization

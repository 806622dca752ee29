# What `list` shows: the studies to start from, and then a line for each folder.
first:
  quick: four small models meet longer expressions
  fair-comparison: two models of one size, tuned alike; `init` starts from it
  battery: the standard tests of compositional generalization
  length-suite: parity, copying, recall and nine more, at four times the trained length
folders:
  start: First studies
  battery: Tests of compositionality (Hupkes et al.)
  sequences: Standard tasks of length generalization (Delétang et al.)
  factors: One factor at a time
  partial-competence: Longer and deeper expressions (Jamanjyothi and Kasztelnik)
  tree: One cell over a given or learned tree
  rewriting: Solving one bracket at a time (Petruzzellis et al.)
  length-methods: Randomized positions, FIRE and loops
  neural-data-router: Sums and products mod 10 (Csordás et al.)
  teaching-arithmetic: Data formats for a small GPT (Lee et al.)
  position-coupling: Positions by digit place (Cho et al.)
  calculon: Decomposing numbers (Muffo et al.)
  failure-ladder: Where a tiny GPT fails on three digits (Shintani)
  carry-subtasks: Carry sub-tasks and SoRL (Quirke et al.)

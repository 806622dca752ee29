# Jamanjyothi and Kasztelnik's Study 2. Its OOD split changes depth and shape together.
name: study2
description: Train at depth 2 and test at depth 3, with 3 operators, at the published scale.
cost: 6 runs, about 12 core-hours (an estimate)
extends: study1
data: {study: study2}

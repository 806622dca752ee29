name: study2-small
description: Study 2's data with small models and a short recipe; not a replication.
cost: 6 runs, about 20 core-minutes
extends: study1-small
data: {study: study2}
models:
  transformer: {train: {epochs: 56}}

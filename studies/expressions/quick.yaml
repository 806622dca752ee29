name: quick
description: Do a small LSTM and Transformer trained on 2-3 operators manage 4-7? One seed; not a replication.
cost: 2 runs, about 3 minutes on 2 cores
extends: study1-small
seeds: [0]

name: study2-small
description: Study 2's data with small models and a short recipe; not a replication.
cost: 6 runs, about 8 minutes on 2 cores (an estimate)
extends: study1-small
data: {study: study2}

#!/bin/bash
# usage: steps.sh check|twice PROGRAM. Rank 0 stages data in before the last run of the program,
# after it has checked the input or after all ranks have run the program once.
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
if [ "$1" = twice ]; then "$2"; elif [ "$rank" = 0 ]; then "$2" --check-input; fi
echo "ready $rank pid $$" >&2
while [ "$rank" = 0 ] && [ ! -e go ]; do sleep 0.05; done
exec "$2"

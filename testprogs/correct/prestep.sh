#!/bin/bash
# usage: prestep.sh PROGRAM. Rank 0 has the program check its input, and stages data in. Then all start it.
rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}
[ "$rank" != 0 ] || "$1" --check-input
echo "ready $rank pid $$" >&2
while [ "$rank" = 0 ] && [ ! -e go ]; do sleep 1; done
exec "$1"

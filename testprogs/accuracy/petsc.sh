# shellcheck disable=SC2046
mpicc.openmpi -g -O1 -Wall -Wextra -Werror "$(dirname "$0")/poisson.c" $(pkg-config --cflags --libs PETSc) -o poisson
echo ./poisson -pc_type gamg >command

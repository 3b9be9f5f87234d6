// One rank throws, and its handler goes on to a later collective.
#include <stdexcept>
#include <vector>

#include "cases.h"

struct Solver {
    std::vector<double> cells;
    double norm = 0;

    __attribute__((noinline)) void advance() {
        if (cells.size() < 2) // thrown.
            throw std::runtime_error("too few cells");
        MPI_Allreduce(MPI_IN_PLACE, &norm, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        cells[0] = norm;
    }
};

static Solver solver;

static void thrown() {
    solver.cells.resize(rank == 1 && !healthy ? 1 : 64);
    try {
        solver.advance();
    } catch (const std::exception &e) {
        puts(e.what());
    }
    MPI_Barrier(WORLD);
}

CASES(CASE(thrown))

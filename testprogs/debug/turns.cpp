// Loops that an optimiser peels, unrolls and inlines into. It goes round until there is a file called `stop`.
#include <cstdio>
#include <mpi.h>
#include <unistd.h>
#include <vector>

namespace grid {
struct Row {
    std::vector<double> cells = std::vector<double>(8, 1.0);
    std::vector<int> visits;

    void advance(int step, double rate) {
        for (size_t i = 0; i < cells.size(); i++)
            cells[i] += rate * cells[(step > 2 && i == 5) ? 0 : i] - rate; /* CELL */
    }
};

__attribute__((noinline)) double total(const Row &row) {
    double sum = 0;
    for (double cell : row.cells)
        sum += cell;
    return sum;
}
} // namespace grid

grid::Row row;

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    row.visits.reserve(4);
    puts("ready");
    fflush(stdout);
    double sum = 0;
    for (int step = 0; step < 2 || access("stop", F_OK) != 0; step++) {
        usleep(step < 1 ? 100 : 1000); /* ROUND */
        row.advance(step, 0.5 * argc);
        row.visits.clear();
        MPI_Barrier(MPI_COMM_WORLD);
        row.visits.push_back(step); /* VISIT */
        int unused = step * 2;      /* UNUSED */
        (void)unused;
        sum = grid::total(row);
    }
    puts(sum == 8 ? "correct" : "wrong");
    MPI_Finalize();
}

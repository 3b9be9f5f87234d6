/* An exception on one rank skips a gather, and its handler goes on to the
 * next collective.
 *
 * Expect: deadlock collective-mismatch 3
 */
#include "corpus.h"

#include <stdexcept>
#include <vector>

namespace mesh {
std::vector<int> gather_sizes(int cells) {
    if (cells < 0)
        throw std::invalid_argument("negative size");
    std::vector<int> sizes(size);
    MPI_Allgather(&cells, 1, MPI_INT, sizes.data(), 1, MPI_INT, WORLD);
    return sizes;
}
} // namespace mesh

static void step() {
    try {
        expect(mesh::gather_sizes(rank == 3 && !healthy ? -1 : 10).back(), 10);
    } catch (const std::invalid_argument &) {
        puts("skipping a bad mesh");
    }
    MPI_Barrier(WORLD); // HERE
}

/* In a halo exchange one rank takes the tag of the wrong direction.
 *
 * Expect: deadlock tag-mismatch 1-2
 */
#include "corpus.h"

#include <array>

template <typename T> struct Halo {
    enum { rightwards = 30, leftwards = 31 };
    std::array<T, 2> in{};

    void exchange() {
        const T edge = rank;
        const int left = (rank + size - 1) % size, right = (rank + 1) % size;
        MPI_Request requests[4];
        MPI_Status statuses[4];
        MPI_Irecv(&in[0], sizeof(T), MPI_BYTE, left, rank == 2 && !healthy ? leftwards : rightwards, WORLD, &requests[0]);
        MPI_Irecv(&in[1], sizeof(T), MPI_BYTE, right, leftwards, WORLD, &requests[1]);
        MPI_Isend(&edge, sizeof(T), MPI_BYTE, right, rightwards, WORLD, &requests[2]);
        MPI_Isend(&edge, sizeof(T), MPI_BYTE, left, leftwards, WORLD, &requests[3]);
        MPI_Waitall(4, requests, statuses); // HERE
    }
};

static void step() {
    Halo<double> halo;
    halo.exchange();
    expect(halo.in[0], (rank + size - 1) % size);
    MPI_Barrier(WORLD);
}

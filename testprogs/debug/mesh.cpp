// C++ values to print. Every rank waits in a receive that nobody answers.
#include <mpi.h>

#include <array>
#include <cstdio>
#include <string>
#include <vector>

namespace mesh {
int refinements = 3;

struct Shape {
    int corners = 4;
};

class Patch : public Shape {
  public:
    explicit Patch(int rank) : owner(rank), heights{1.5, 2.5, 10.0 * rank} {}
    void exchange(const std::string &name);

  private:
    int owner;
    std::vector<double> heights;
    std::array<short, 2> extent{7, -8};
};

void Patch::exchange(const std::string &name) {
    std::vector<std::vector<int>> links{{1}, {2, 3}};
    long double precise = -0.75L;
    std::printf("ready %s %Lg\n", name.c_str(), precise);
    std::fflush(stdout);
    MPI_Recv(heights.data(), 3, MPI_DOUBLE, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE); // WAIT
}
} // namespace mesh

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    mesh::Patch patch(rank);
    patch.exchange("north face of the long wall");
    return MPI_Finalize();
}

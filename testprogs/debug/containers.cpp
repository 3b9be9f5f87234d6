// Values of the C++ library and the language, for the tests on core files. It needs no MPI.
#include <array>
#include <complex>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <variant>
#include <vector>

extern "C" __attribute__((noinline)) void stop_here(const void *used) { __asm__ volatile("" : : "r"(used) : "memory"); }

int counter = 42;
double table[3] = {1.5, 2.5, 3.5};

namespace hydro {
enum class Side : unsigned char { left, right = 200 };
enum Phase { liquid = -1, gas = 4 };
int cell_count = 16;

struct Cell {
    double rho, u;
};
struct Law {
    virtual ~Law() {}
    int order = 1;
};
struct Linear : Law {
    double slope = 1.25;
};

struct Solver {
    static int steps;
    std::vector<Cell> cells = std::vector<Cell>(16, Cell{1, 0});
    std::vector<double> u{3, -1, 4, -1.5};
    std::vector<bool> mask{true, false, true};
    std::vector<std::string> names{"a", "the name of a field that is too long to lie inside"};
    std::array<short, 2> extent{7, -8};
    std::string label = "inlet";
    std::map<int, int> sparse{{3, 30}, {1, 10}, {2, 20}};
    std::map<std::string, double> options{{"dt", 0.125}, {"cfl", 0.5}};
    std::set<char> letters{'b', 'a'};
    std::unordered_map<int, long> owner{{40, 2}};
    std::list<long double> history{0.5L, 8};
    std::deque<int> waiting;
    std::unique_ptr<Law> law{new Linear};
    std::unique_ptr<int> none;
    std::shared_ptr<Cell> watched{new Cell{7, 8}};
    std::optional<int> limit = 3, unset;
    std::complex<double> phase{3, -4};
    std::vector<std::complex<float>> waves{{3, 4}, {0, 1}};
    std::tuple<int, double, char> limits{3, 2.5, 'x'};
    std::variant<int, double> choice{2.5};
    std::variant<int, Cell, std::vector<int>> boxed{std::vector<int>{5, 6}};
    Side side = Side::right;
    Phase state = liquid;

    __attribute__((noinline)) void advance(int step) {
        static int calls = 5;
        enum { first_pass = 11 } pass = first_pass;
        double *raw = u.data();
        calls += step + pass;
        stop_here(&raw);
        stop_here(&calls);
    }
};
int Solver::steps = 9;
} // namespace hydro

int main(int argc, char **) {
    hydro::Solver solver;
    solver.cells[7].rho = 4.5;
    for (int i = 0; i < 2000; i++)
        solver.waiting.push_front(i);
    solver.advance(argc);
    return counter + hydro::cell_count + hydro::Solver::steps + int(table[argc]);
}

// Much debug information and no global symbol, so that one object file can be
// linked into a program many times over.
#include <future>
#include <map>
#include <regex>
#include <sstream>
#include <unordered_map>

namespace {
template <int N> struct Cell {
    int value[N];
};

template <int N> std::size_t fill()
{
    std::map<std::string, std::vector<Cell<N>>> ordered;
    std::unordered_map<int, Cell<N>> hashed;
    ordered["x"].push_back(hashed[N]);
    if constexpr (N > 1)
        return ordered.size() + fill<N - 1>();
    return std::regex_match("x", std::regex("x*"));
}

__attribute__((used)) std::size_t ballast() { return fill<12>(); }
} // namespace

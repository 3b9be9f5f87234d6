// Crashes with secrets in its variables, once the file "fail" is there. Each holds "hunter2".
#include <cstdio>
#include <map>
#include <memory>
#include <mpi.h>
#include <string>
#include <unistd.h>
#include <vector>

struct Login {
    int port;
    char password[16];
};

struct Service {
    Login login;
    std::string apiKey;
};

int main(int argc, char **argv) {
    const char *token = "hunter2", *argument = argv[argc - 1];
    std::string url = "https://me:hunter2@example.org/data";
    std::vector<Service> services{{{8080, "hunter2"}, "hunter2"}};
    auto login = std::make_unique<Login>(Login{8081, "hunter2"});
    std::map<std::string, std::string> settings{{"secret", "hunter2"}, {"solver", "jacobi"}};
    MPI_Init(&argc, &argv);
    puts("ready");
    fflush(stdout);
    while (access("fail", F_OK) != 0)
        usleep(1000);
    *(volatile char *)nullptr = *token + *argument;
    MPI_Finalize();
}

/* Poses as a launcher whose MPIR table has the pids that its arguments give. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct {
    const char *host_name, *executable_name;
    int pid;
} entries[16], *MPIR_proctable = entries;
int MPIR_proctable_size;

int main(int argc, char **argv)
{
    for (; MPIR_proctable_size < argc - 1 && MPIR_proctable_size < 16; MPIR_proctable_size++) {
        entries[MPIR_proctable_size].host_name = "localhost";
        entries[MPIR_proctable_size].executable_name = "ring";
        entries[MPIR_proctable_size].pid = atoi(argv[MPIR_proctable_size + 1]);
    }
    puts("ready");
    fflush(stdout);
    return pause();
}

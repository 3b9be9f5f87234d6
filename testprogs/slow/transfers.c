/* Between its steps each rank makes a call, named by the argument, that a stop would cut short or
 * fail. It counts those until the file "stop" appears. A second argument makes the steps long. */
#define _GNU_SOURCE
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static char data[1 << 20];

int main(int argc, char **argv) {
    int ends[2], poller = epoll_create1(0), disturbed = 0;
    if (strcmp(argv[1], "write") ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends))
        return 2;
    if (!fork()) {
        close(ends[1]);
        while (read(ends[0], data, sizeof data) > 0) {
        }
        _exit(0);
    }
    MPI_Init(&argc, &argv);
    for (int stop = 0, step = 0; !stop; step++) {
        struct epoll_event event;
        if (step == (argc > 2 ? 2 : 500) && (puts("ready") < 0 || fflush(stdout)))
            return 2;
        for (volatile int i = 0; i < 200000; i++) {
        }
        for (clock_t began = clock(); argc > 2 && clock() - began < CLOCKS_PER_SEC / 25;) {
        }
        if (!strcmp(argv[1], "write"))
            disturbed += write(ends[1], data, sizeof data) != sizeof data;
        else if (!strcmp(argv[1], "send"))
            disturbed += send(ends[1], data, sizeof data, 0) != sizeof data;
        else
            disturbed += epoll_wait(poller, &event, 1, 1) != 0;
        stop = !access("stop", F_OK);
        MPI_Allreduce(MPI_IN_PLACE, &stop, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    printf("%d calls were disturbed\n", disturbed);
    MPI_Finalize();
    return disturbed > 0;
}

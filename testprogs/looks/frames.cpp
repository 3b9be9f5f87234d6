// Each rank waits for ever under a different awkward stack.
#include <csignal>
#include <cstdio>
#include <mpi.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

static int value;

#define NEVER(tag) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE)

namespace mesh {
template <typename T> struct Grid {
    __attribute__((always_inline)) inline void fetch()
    {
        NEVER(0); // inlined
        value++;
    }
    __attribute__((noinline)) void update()
    {
        fetch(); // inlines
        value++;
    }
};
} // namespace mesh

static void on_signal(int)
{
    NEVER(1); // in a handler
    value++;
}

__attribute__((noinline)) void interrupted()
{
    raise(SIGUSR2); // raises
    value++;
}

void *huge_frame(void *)
{
    volatile char block[100 << 20];
    block[0] = 1;
    NEVER(2); // under 100 MB
    value += block[0];
    return nullptr;
}

__attribute__((noinline)) void jumps()
{
    MPI_Barrier(MPI_COMM_WORLD); // a tail call
}

// A frame of variable size hangs on the frame pointer, which is not known in a
// thread that is read without a stop.
__attribute__((noinline)) void poller(int events)
{
    auto *ready = static_cast<epoll_event *>(__builtin_alloca(events * sizeof(epoll_event)));
    value += epoll_wait(epoll_create1(0), ready, events, -1); // polls
    puts("woken");
}

// Its name is not that of an MPI function, whatever it looks like.
extern "C" __attribute__((noinline)) void mpi_setup_(int events)
{
    poller(events);
    value++;
}

int main(int argc, char **argv)
{
    int rank, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("ready %d\n", rank);
    fflush(stdout);
    if (rank == 0) {
        mesh::Grid<double>().update();
    } else if (rank == 1) {
        signal(SIGUSR2, on_signal);
        interrupted();
    } else if (rank == 2) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 128 << 20);
        pthread_create(&thread, &attributes, huge_frame, nullptr);
        pthread_join(thread, nullptr);
    } else if (rank == 3) {
        jumps();
    } else if (rank == 4) {
        mpi_setup_(argc + 9);
    }
    MPI_Finalize(); // finalizes
    return 0;
}

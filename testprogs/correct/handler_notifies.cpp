// The handler notifies a condition. That is not async-signal-safe, but common, and it works.
#include "correct.h"

#include <condition_variable>
#include <thread>

static std::condition_variable wake;
static volatile sig_atomic_t asked;

static void notify(int) {
    asked = 1;
    wake.notify_one();
}

int main() {
    start(MPI_THREAD_MULTIPLE);
    struct sigaction action = {};
    action.sa_handler = notify;
    sigaction(SIGUSR1, &action, nullptr);
    std::thread control([] {
        std::mutex mutex;
        std::unique_lock<std::mutex> lock(mutex);
        if (rank == 0) {
            wake.wait(lock, [] { return asked; });
            send_to_all();
        }
    });
    ready();
    receive_from(0);
    control.join();
    return finish();
}

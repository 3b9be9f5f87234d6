// The program's own worker waits on a condition for work that only the main thread
// could give it. The program also catches SIGUSR1, to write a checkpoint when asked to.
#include "idle.h"

#include <condition_variable>
#include <csignal>
#include <thread>

static volatile std::sig_atomic_t checkpoint_wanted;

static void prepare() {
    static std::mutex mutex;
    static std::condition_variable work;
    std::signal(SIGUSR1, [](int) { checkpoint_wanted = 1; });
    std::thread([] {
        std::unique_lock<std::mutex> lock(mutex);
        work.wait(lock, [] { return false; });
    }).detach();
}

/* Still: one std::async waits on the future of another, which sleeps. */
#include "still.h"

#include <future>
#include <thread>

static void scenario() {
    std::future<void> sent;
    if (rank == 0)
        sent = std::async(std::launch::async, [] {
            std::async(std::launch::async, [] { std::this_thread::sleep_for(std::chrono::microseconds(micros)); }).get();
            release();
        });
    circle();
}

// A test suite that passes, though one check does not hold. -DDOCTEST, -DCATCH2, -DGTEST or -DBOOST
// picks the framework. The first two break into a debugger, with SIGTRAP, if they see a tracer.
#include "correct.h"

#if defined DOCTEST
#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
TEST_CASE("converges") { WARN(size < 0); }
static int run_suite(int argc, char **argv) { return doctest::Context(argc, argv).run(); }
#elif defined CATCH2
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
TEST_CASE("converges", "[!mayfail]") { CHECK(size < 0); }
static int run_suite(int argc, char **argv) {
    Catch::Session session;
    session.configData().shouldDebugBreak = true;
    return session.run(argc, argv);
}
#elif defined GTEST
#include <gtest/gtest.h>
TEST(SolverDeathTest, Aborts) { EXPECT_DEATH(abort(), ""); }
static int run_suite(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
#else
#define BOOST_TEST_DYN_LINK
#include <boost/test/unit_test.hpp>
BOOST_AUTO_TEST_CASE(converges) { BOOST_WARN(size < 0); }
static int run_suite(int argc, char **argv) {
    return boost::unit_test::unit_test_main([] { return true; }, argc, argv);
}
#endif

int main(int argc, char **argv) {
    start(MPI_THREAD_SINGLE);
    ready();
    await_go();
    int failed = run_suite(argc, argv);
    return finish() + failed;
}

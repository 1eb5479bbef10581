#include "runtime/core/random.h"
#include "runtime/device/arena.h"
#include "runtime/device/cpu.h"
#include "runtime/device/process.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

TEST(ArenaProperty, BlocksNeverOverlapAndMergeWhenFreed) {
  constexpr std::size_t kSegment = 4 * kMebibyte;
  Arena arena(kSegment);
  std::byte* first = arena.allocate(kSegment);
  arena.release(first, kSegment);

  Random random(RandomKey(6));
  std::map<std::byte*, std::size_t> live;
  for (int trial = 0; trial < 5000; ++trial) {
    if (live.size() > 50 || (!live.empty() && random.chance(0.45))) {
      const auto block = std::next(live.begin(), random.below(std::ssize(live)));
      arena.release(block->first, block->second);
      live.erase(block);
      continue;
    }
    const std::size_t size = Arena::kAlignment * (1 + random.below(100));
    ASSERT_TRUE(live.emplace(arena.allocate(size), size).second);
    const auto overlap = [](auto a, auto b) { return a.first + a.second > b.first; };
    ASSERT_EQ(std::ranges::adjacent_find(live, overlap), live.end());
  }
  for (const auto& [block, size] : live) arena.release(block, size);
  EXPECT_EQ(arena.allocate(kSegment), first);
}

TEST(Cpus, RespectTheTightestCgroup) {
  const Scratch scratch;
  scratch.write("v2/job/cpu.max", "250000 100000\n");
  scratch.write("v2/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_cpu_limit(scratch.write("own", "0::/job/step\n"), scratch / "v2"), 3);
  EXPECT_EQ(cgroup_cpu_limit(scratch.write("own", "0::/\n"), scratch / "v2"), 0);
  scratch.write("v1/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  scratch.write("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_cpu_limit(scratch.write("own", "3:cpu,cpuacct:/docker/a\n"), scratch / "v1"), 2);
}

TEST(Process, RefusesARunWhoseSettingsConflict) {
  Process process;
  Process::Claim claim = process.claim({.threads = 1});
  EXPECT_EQ(process.claim({.threads = 1}), claim);
  EXPECT_THAT(refusal([&] { process.claim({.threads = 2}); }), mentions("another run"));
  claim.reset();
  EXPECT_EQ(process.claim({.threads = 2})->threads, 2);
}

}  // namespace
}  // namespace keel

#include "runtime/core/random.h"
#include "runtime/device/arena.h"
#include "runtime/device/cgroups.h"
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
  const auto limit = [&](const char* membership, const char* mount) {
    return Cgroups{scratch.write("own", membership), scratch / mount}.cpu_limit();
  };
  EXPECT_EQ(limit("0::/job/step\n", "v2"), 3);
  EXPECT_EQ(limit("0::/\n", "v2"), std::nullopt);
  scratch.write("v1/cpu,cpuacct/cpu.cfs_quota_us", "200000\n");
  scratch.write("v1/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(limit("3:cpu,cpuacct:/docker/a\n", "v1"), 2);
}

TEST(Memory, IsLimitedByTheJobsOwnCgroupOrAParent) {
  const Scratch scratch;
  const auto limit = [&](const char* membership, const char* mount) {
    return Cgroups{scratch.write("own", membership), scratch / mount}.memory_limit();
  };
  scratch.write("v2/slurm/memory.max", "9000\n");
  scratch.write("v2/slurm/job:7/memory.max", "4000\n");
  scratch.write("v2/slurm/job:7/step/memory.max", "max\n");
  EXPECT_EQ(limit("0::/slurm/job:7/step\n", "v2"), 4000);
  EXPECT_EQ(limit("0::/\n", "v2"), std::nullopt);
  scratch.write("v1/memory/memory.limit_in_bytes", "9223372036854771712\n");
  scratch.write("v1/memory/job/memory.limit_in_bytes", "5000\n");
  EXPECT_EQ(limit("3:cpu:/other\n4:memory:/job\n", "v1"), 5000);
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

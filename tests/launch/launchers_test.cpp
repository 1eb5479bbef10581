#include "launch/launchers.h"

#include "runtime/core/random.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

std::optional<Launch> under(const Named<std::string>& variables,
                            const LaunchOptions& options = {}) {
  return read_launcher(options, [&](const char* name) {
    const std::string* value = variables.find(name);
    return value ? value->c_str() : nullptr;
  });
}

std::string summary(const Launch& launch) {
  const Placement& place = launch.job.placement;
  return fmt::format("{} of {}, local {}, {} {}", place.rank, place.size, place.local_rank,
                     launch.serves_store ? "serves" : "visits", launch.job.store.text());
}

TEST(Launchers, TorchrunsAgentKeepsItsPortAndTellsTheWayToTheStore) {
  Named<std::string> variables{{"RANK", "0"},        {"WORLD_SIZE", "8"},
                               {"LOCAL_RANK", "0"},  {"MASTER_ADDR", "a"},
                               {"MASTER_PORT", "7"}, {"SLURM_STEP_NUM_TASKS", "2"}};
  EXPECT_EQ(summary(*under(variables)), "0 of 8, local 0, serves a:7");
  variables["TORCHELASTIC_USE_AGENT_STORE"] = "True";
  EXPECT_EQ(summary(*under(variables)), "0 of 8, local 0, serves a:0");
  EXPECT_EQ(under(variables)->agent_store->text(), "a:7");
  variables["LOCAL_WORLD_SIZE"] = "8";
  EXPECT_EQ(summary(*under(variables)), "0 of 8, local 0, serves 127.0.0.1:0");
  EXPECT_FALSE(under(variables, {.launcher = "none"}));
}

TEST(Launchers, SlurmMeetsOnItsFirstNodeOrOnLoopback) {
  Named<std::string> variables{{"SLURM_PROCID", "5"},
                               {"SLURM_NTASKS", "8"},
                               {"SLURM_LOCALID", "1"},
                               {"SLURM_JOB_ID", "123456"},
                               {"SLURM_STEP_NODELIST", "gpu[07-08]"}};
  EXPECT_FALSE(under(variables)) << "a batch script's own shell is no task";
  variables["SLURM_STEP_NUM_TASKS"] = "8";
  EXPECT_EQ(summary(*under(variables)), "5 of 8, local 1, visits gpu07:23456");
  variables["SLURM_STEP_ID"] = "1";
  EXPECT_EQ(summary(*under(variables)), "5 of 8, local 1, visits gpu07:27277");
  EXPECT_EQ(under(variables)->job.credentials.job_name, "123456.1");
  variables["SLURM_STEP_NUM_NODES"] = "1";
  EXPECT_EQ(summary(*under(variables)), "5 of 8, local 1, visits 127.0.0.1:0");
}

TEST(Launchers, MpiOnSeveralMachinesNeedsAnAddress) {
  const Named<std::string> variables{
      {"PMI_RANK", "3"}, {"PMI_SIZE", "4"}, {"MPI_LOCALRANKID", "1"}, {"MPI_LOCALNRANKS", "2"}};
  EXPECT_THAT(refusal([&] { under(variables); }), mentions("--master-addr"));
  EXPECT_EQ(summary(*under(variables, {.master_host = "::1"})),
            "3 of 4, local 1, visits [::1]:29500");
  EXPECT_THAT(refusal([] { under({}, {.launcher = "mpi"}); }),
              mentions("OMPI_COMM_WORLD_RANK", "--launcher none"));
}

TEST(HostListProperty, TheFirstHostTakesTheFirstOfEachRange) {
  Random random(RandomKey(13));
  for (int trial = 0; trial < 500; ++trial) {
    std::string list;
    std::string first;
    for (auto parts = 1 + random.below(3); parts > 0; --parts) {
      const std::string word = std::array{"gpu", "rack-a", "-n"}[random.below(3)];
      const std::string number = fmt::format("{:03}", random.below(200));
      const char* form = std::array{"{}", "[{}]", "[{}-300]", "[{},400-402]"}[random.below(4)];
      list += word + fmt::format(fmt::runtime(form), number);
      first += word + number;
    }
    ASSERT_EQ(first_host(list + (random.chance(0.5) ? ",other[1-2]" : "")), first) << list;
  }
}

}  // namespace
}  // namespace keel

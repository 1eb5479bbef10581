// Jobs on two hosts: network namespaces that a virtual cable joins, each with its own work folder.

#include <csignal>

#include "tests/support/trainer_test.h"

namespace keel {
namespace {

// A process that holds namespaces open, and the command that enters them.
class Namespace {
 public:
  explicit Namespace(const Words& creator)
      : holder_(creator + Words{"sh", "-c", "echo ready; exec sleep 600"}) {}

  bool is_ready() { return holder_.prints("ready"); }
  std::string pid() const { return std::to_string(holder_.pid()); }
  Words enter() const {
    return {"nsenter", "--preserve-credentials", "-U", "-n", "-u", "-t", pid()};
  }
  Outcome run(const std::string& script) const {
    return Child(enter() + Words{"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin;" + script}).wait();
  }

 private:
  Child holder_;
};

class TwoHosts : public TrainerTest {
 protected:
  void SetUp() override {
    auto& [alpha, beta] = hosts_;
    if (!alpha.emplace(Words{"unshare", "-Urnu"}).is_ready() ||
        !beta.emplace(alpha->enter() + Words{"unshare", "-nu"}).is_ready() ||
        alpha->run("ip link add cable type veth peer name cable netns " + beta->pid()).status !=
            0) {
      GTEST_SKIP() << "this needs user namespaces and iproute2";
    }
    for (const int host : {0, 1}) {
      ASSERT_THAT(
          hosts_[host]->run(fmt::format("hostname {}; ip address add 10.9.0.{}/24 dev cable;"
                                        "ip link set lo up; ip link set cable up",
                                        name(host), host + 1)),
          exits(0));
    }
  }

  static std::string name(int host) { return host == 0 ? "alpha" : "beta"; }

  /// Starts a host's part of the job, in a work folder of the host's name.
  Child node(int host, int node_rank, const Words& options, const Words& flags = {},
             int nodes = 2) const {
    const Words layout{"--nnodes",
                       std::to_string(nodes),
                       "--node-rank",
                       std::to_string(node_rank),
                       "--master-addr",
                       host == node_rank ? "10.9.0.1" : "10.9.0.2",
                       "--heartbeat-timeout",
                       "3"};
    return Child(hosts_[host]->enter() + command(name(host), options, layout + flags),
                 scratch.path());
  }

  void expect_both(const testing::Matcher<Outcome>& outcome, const Words& options,
                   const Words& flags = {}) {
    Child beta = node(1, 1, options, flags);
    EXPECT_THAT(node(0, 0, options, flags).wait(), outcome);
    EXPECT_THAT(beta.wait(), outcome);
  }

  void set_cable(const std::string& state) const {
    ASSERT_THAT(hosts_[1]->run("ip link set cable " + state), exits(0));
  }

  Outcome on_host(int host, const std::string& script) const { return hosts_[host]->run(script); }

 private:
  std::array<std::optional<Namespace>, 2> hosts_;
};

TEST_F(TwoHosts, TrainValidateAndResumeWithoutASharedFolder) {
  ASSERT_THAT(train("unbroken", {}, {"--nproc", "4"}), exits(0));
  expect_both(exits(0), {"train_cfg.max_epochs=1"}, {"--nproc", "2"});
  expect_both(exits(0), {}, {"--nproc", "2", "--resume"});
  expect_same_run("unbroken", "alpha");
  EXPECT_FALSE(fs::exists(scratch / "beta"));
}

TEST_F(TwoHosts, ResumeAfterSwappingPlaces) {
  ASSERT_THAT(train("unbroken", {}, {"--nproc", "2"}), exits(0));
  expect_both(exits(0), {"train_cfg.max_epochs=1"});
  Child alpha = node(0, 1, {}, {"--resume"});
  EXPECT_THAT(node(1, 0, {}, {"--resume"}).wait(),
              exits(0, "on the machine of rank 1", "after step 3"));
  EXPECT_THAT(alpha.wait(), exits(0));
  expect_same_state(checkpoint("unbroken"), checkpoint("beta"));
}

TEST_F(TwoHosts, RefuseToStartWithAnotherConfigDataOrWeights) {
  const auto expect_refusal = [&](const Words& on_alpha, const Words& on_beta,
                                  const std::string& why) {
    Child beta = node(1, 1, on_beta);
    EXPECT_THAT(node(0, 0, on_alpha).wait(), exits(2, why));
    EXPECT_THAT(beta.wait(), exits(2, why));
  };
  expect_refusal({}, {"optim_wrapper.optimizer.lr=1"}, "optim_wrapper.optimizer.lr: 0.05 -> 1");

  ASSERT_THAT(train("earlier"), exits(0));
  expect_refusal({"load_from=" + checkpoint("earlier", 4).string()},
                 {"load_from=" + checkpoint("earlier", 8).string()},
                 "rank 1 starts with other weights");

  const auto data = [&](const std::string& folder, char label) {
    scratch.write(folder + "/test_batch.bin", label + std::string(3072, 'x'));
    return Words{fmt::format("train_dataloader.dataset={{_delete_: true, type: CIFAR10, split: "
                             "test, data_root: {}}}",
                             folder),
                 "val_dataloader=null", "default_hooks.checkpoint=null"};
  };
  expect_refusal(data("a", 1), data("b", 2), "rank 1 has other samples or labels");
}

TEST_F(TwoHosts, MayUseDifferentNumbersOfThreads) {
  const Words wide{"net.backbone.base_channels=50",
                   "optim_wrapper.optimizer={_delete_: true, type: AdamW}",
                   "optim_wrapper.clip_grad.max_norm=0.01", "runtime.verify_interval=1",
                   "train_cfg.max_epochs=1"};
  Child beta = node(1, 1, wide + Words{"runtime.threads=3"});
  EXPECT_THAT(node(0, 0, wide).wait(), exits(0));
}

TEST_F(TwoHosts, ALauncherThatIsStartedAgainRejoins) {
  const Words options{"train_cfg.max_epochs=30"};
  const Words restarts{"--max-restarts", "1"};
  Child alpha = node(0, 0, options, restarts);
  {
    const Child doomed = node(1, 1, options, restarts);
    ASSERT_TRUE(alpha.prints("Epoch(val) [2]"));
  }
  EXPECT_THAT(node(1, 1, options, restarts).wait(), exits(0));
  EXPECT_THAT(alpha.wait(), exits(0, "Restart 1 of 1", "Resuming from"));
}

TEST_F(TwoHosts, RefuseJobsOfDifferentSizes) {
  Child beta = node(1, 1, {}, {}, 3);
  EXPECT_THAT(node(0, 0, {}).wait(), exits(2, "same --nnodes and --nproc"));
}

TEST_F(TwoHosts, MeetAtTheMastersAddressAloneAndOnlyWithTheSecret) {
  Child alpha = node(0, 0, {});
  ASSERT_TRUE(alpha.prints("meeting the others"));
  EXPECT_THAT(on_host(0, "ss -Hltn | awk '{print $4}'"),
              testing::Field(&Outcome::output, "10.9.0.1:29500\n"));
  const Words right = std::exchange(environment, {"KEEL_JOB_SECRET=somebody else's secret"});
  const Outcome stranger = node(1, 1, {}).wait();
  EXPECT_THAT(stranger, exits(2, "the job at 10.9.0.1:29500 has another secret"));
  EXPECT_THAT(stranger.output, testing::Not(mentions("else's")));
  environment = right;
  EXPECT_THAT(node(1, 1, {}).wait(), exits(0));
  EXPECT_THAT(alpha.wait(), exits(0));
}

TEST_F(TwoHosts, ShareASecretThroughTheirHomeFolder) {
  environment = {"KEEL_JOB_SECRET=", "XDG_CONFIG_HOME=", "HOME=" + scratch.path().string()};
  expect_both(exits(0), {"train_cfg.max_epochs=1"});
  const fs::path file = scratch / ".config/keel/job_secret";
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::permissions(file, fs::perms::group_read, fs::perm_options::add);
  EXPECT_THAT(node(0, 0, {}).wait(), exits(2, "job_secret: others may have read"));
  environment = {"KEEL_JOB_SECRET=1234"};
  EXPECT_THAT(node(0, 0, {}).wait(), exits(2, "at least 16 characters"));
}

TEST_F(TwoHosts, ASecondJobOnThePortIsToldSoAndHarmsNothing) {
  const Words endless{"train_cfg.max_epochs=100000"};
  Child alpha = node(0, 0, endless);
  Child beta = node(1, 1, endless);
  ASSERT_TRUE(alpha.prints("(val)"));
  EXPECT_THAT(node(0, 0, {}).wait(), exits(4, "another job or program is using 10.9.0.1:29500"));
  EXPECT_THAT(node(1, 1, {}).wait(), exits(2, "a job that has its rank 1 is already running"));
  alpha.send(SIGTERM);
  EXPECT_THAT(alpha.wait(), exits(128 + SIGTERM, "The run is saved"));
}

TEST_F(TwoHosts, AHostThatNeverComesIsNamed) {
  const Words soon{"--join-timeout", "1"};
  EXPECT_THAT(node(0, 0, {}, soon).wait(),
              exits(5, "did not join at 10.9.0.1:29500 within 1 s: 1"));
  EXPECT_THAT(node(1, 1, {}, soon).wait(), exits(5, "could not reach", "Connection refused"));
}

TEST_F(TwoHosts, ACutLinkEndsBothAndEachNamesTheOther) {
  const Words endless{"train_cfg.max_epochs=100000"};
  Child alpha = node(0, 0, endless);
  Child beta = node(1, 1, endless);
  ASSERT_TRUE(alpha.prints("(val)"));
  set_cable("down");
  EXPECT_TRUE(eventually([&] { return !alpha.is_running() && !beta.is_running(); }, 20));
  EXPECT_THAT(alpha.wait(), exits(5, "error: rank 1 on beta stopped answering"));
  EXPECT_THAT(beta.wait(),
              exits(5, "error: rank 0's machine, at 10.9.0.1:29500, stopped answering"));
}

TEST_F(TwoHosts, AKilledLauncherEndsTheOtherHost) {
  const Words endless{"train_cfg.max_epochs=100000"};
  for (const int victim : {1, 0}) {
    std::array<Child, 2> nodes{node(0, 0, endless, {"--resume"}),
                               node(1, 1, endless, {"--resume"})};
    ASSERT_TRUE(nodes[0].prints("(val)"));
    nodes[victim].send(SIGKILL);
    EXPECT_THAT(nodes[1 - victim].wait(),
                exits(5, victim == 1 ? "error: rank 1 on beta" : "error: rank 0 or its launcher"));
  }
}

TEST_F(TwoHosts, RestartTogetherAfterALostRankAndACutLink) {
  const Words options{"train_cfg.max_epochs=100",
                      "fault={kind: signal, signal: KILL, steps: 5, rank: 1, armed_by: armed}"};
  ASSERT_THAT(train("unbroken", options, {"--nproc", "2"}), exits(0));
  scratch.write("armed", "");
  Child alpha = node(0, 0, options, {"--max-restarts", "2"});
  Child beta = node(1, 1, options, {"--max-restarts", "2"});
  ASSERT_TRUE(alpha.prints("Epoch(val) [4]"));
  set_cable("down");
  ASSERT_TRUE(alpha.prints("Restart 2 of 2"));
  set_cable("up");
  EXPECT_THAT(alpha.wait(), exits(0));
  EXPECT_THAT(beta.wait(), exits(0, "killed by signal 9", "Restart 2 of 2"));
  expect_same_run("unbroken", "alpha");
}

}  // namespace
}  // namespace keel

#include "runtime/device/preflight.h"

#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

class Preflight : public testing::Test {
 protected:
  Preflight() { log_.copy_to_file(scratch / "log"); }

  /// The device and the log, or the error.
  std::string choose(const std::string& wanted, const CudaSurvey& survey, int cards, int rank = 0) {
    try {
      const c10::Device device = choose_gpu_or_cpu(wanted, survey, cards, rank, log_);
      return device.str() + contents_of(scratch / "log");
    } catch (const ResourceError& error) {
      return error.what();
    }
  }

  Scratch scratch;

 private:
  Log log_;
};

TEST_F(Preflight, TakesTheCpuOnlyIfThereIsNoGpu) {
  EXPECT_EQ(choose("auto", {.built = true}, 0), "cpu");
  EXPECT_EQ(choose("auto", {.built = true, .driver = 13000}, 0), "cpu");
  EXPECT_THAT(choose("auto", {.built = true}, 1),
              mentions("cannot use CUDA", "no NVIDIA driver", "has a GPU"));
  EXPECT_THAT(choose("cuda", {.built = true, .driver = 13000}, 1),
              mentions("CUDA_VISIBLE_DEVICES"));
}

TEST_F(Preflight, NeverFallsBackFromABrokenDriver) {
  const CudaSurvey mismatch{
      .built = true,
      .driver = 13000,
      .error = "CUDA error 803: system has unsupported display driver / cuda driver combination"};
  EXPECT_THAT(choose("auto", mismatch, 0), mentions("error 803", "do not match", "--device cpu"));
}

TEST_F(Preflight, ACpuBuildSaysThatThereIsAGpu) {
  EXPECT_THAT(choose("auto", {}, 1),
              mentions("cpu", "warning: this machine has a GPU", "./dev build cuda"));
}

TEST_F(Preflight, GivesEachRankItsOwnGpu) {
  const CudaSurvey two{.built = true, .driver = 13000, .gpus = {{"a", 90, 1}, {"b", 90, 1}}};
  EXPECT_EQ(choose("auto", two, 2, 1), "cuda:1");
  EXPECT_THAT(choose("auto", two, 2, 2), mentions("process 3", "there are 2"));
}

TEST_F(Preflight, CountsNvidiasGraphicsCardsAlone) {
  for (const auto& [slot, ids] :
       Named<std::pair<const char*, const char*>>{{"gpu", {"0x10de\n", "0x030200\n"}},
                                                  {"its_sound", {"0x10de\n", "0x040300\n"}},
                                                  {"other", {"0x1002\n", "0x030000\n"}}}) {
    scratch.write("pci/" + slot + "/vendor", ids.first);
    scratch.write("pci/" + slot + "/class", ids.second);
  }
  EXPECT_EQ(count_nvidia_cards(scratch / "pci"), 1);
  EXPECT_EQ(count_nvidia_cards(scratch / "absent"), 0);
}

TEST(DeviceErrors, BecomeACauseAndARemedy) {
  for (const auto& [text, remedy] : Named<std::string>{
           {"CUDA error: CUDA driver version is insufficient for CUDA runtime version",
            "Update it"},
           {"CUDA error: no kernel image is available for execution on the device",
            "compute capability"},
           {"cuDNN error: CUDNN_STATUS_NOT_INITIALIZED", "memory is full"},
           {"Unable to find a valid cuDNN algorithm to run convolution", "out of memory"},
           {"GET was unable to find an engine to execute this computation", "out of memory"},
           {"CUDA out of memory. Tried to allocate 20.00 MiB", "Lower batch_size"}}) {
    const Error error =
        as_error(c10::Error({"f", "f.cpp", 1}, text + "\nCUDA kernel errors might be"));
    EXPECT_EQ(error.fault(), Fault::resource) << text;
    EXPECT_THAT(error.what(), mentions(text, remedy));
    EXPECT_THAT(error.what(), testing::Not(mentions("frame #")));
  }
}

}  // namespace
}  // namespace keel

#include "runtime/weights/weights.h"

#include "runtime/checkpoint/safetensors.h"
#include "runtime/core/random.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

std::string bytes_of(const TensorMap& tensors) {
  std::string bytes;
  write_safetensors(tensors, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

TensorMap assorted() {
  return {{"matrix", at::arange(24.0).view({1, 2, 3, 4})},
          {"half", at::arange(3).to(at::kBFloat16)},
          {"scalar", at::scalar_tensor(7, at::kLong)},
          {"empty", at::zeros({0, 3})},
          {"flags", at::ones({3}, at::kBool)}};
}

TEST(Safetensors, ReadsBackWhatWasWrittenWhateverItsLayout) {
  TensorMap tensors = assorted();
  const std::string bytes = bytes_of(tensors);
  const TensorMap read = parse_safetensors(bytes, "w");
  ASSERT_EQ(read.size(), tensors.size());
  for (const auto& [name, tensor] : tensors) EXPECT_TRUE(tensor.equal(read.at(name))) << name;
  tensors["matrix"] = tensors["matrix"].contiguous(at::MemoryFormat::ChannelsLast);
  EXPECT_EQ(bytes_of(tensors), bytes);
}

TEST(Safetensors, SizesAreWholeNumbers) {
  std::string bytes = bytes_of({{"w", at::zeros({100}, at::kByte)}});
  bytes.replace(bytes.find("[100]"), 5, "[1e2]");
  EXPECT_THAT(refusal([&] { parse_safetensors(bytes, "w"); }), mentions("malformed"));
}

TEST(SafetensorsProperty, EveryTruncationIsRefusedAndNoDamageCrashes) {
  const std::string bytes = bytes_of(assorted());
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_THAT(refusal([&] { parse_safetensors(bytes.substr(0, size), "w"); }), mentions("w: "));
  }
  Random random(RandomKey(5));
  for (int trial = 0; trial < 3000; ++trial) {
    std::string damaged = bytes;
    damaged[random.below(std::ssize(bytes))] = "0189-,[]{}\"e\xff"[random.below(13)];
    try {
      parse_safetensors(damaged, "w");
    } catch (const InputError& error) {
      ASSERT_THAT(error.what(), mentions("w: "));
    }
  }
}

class LoadWeights : public testing::Test {
 protected:
  void load(const TensorMap& file, const std::string& prefix = "", Match match = Match::most) {
    const WeightSource source{scratch.write("w.safetensors", bytes_of(file)), prefix, "a.yaml:3"};
    load_weights(target, read_source(source, log), source, {match, log});
  }

  Scratch scratch;
  Log log;
  TensorMap target{{"body.weight", at::zeros({9})}, {"head.weight", at::zeros({1})}};
};

TEST_F(LoadWeights, LoadWhatMatchesAndReportTheRest) {
  log.copy_to_file(scratch / "log");
  const TensorMap file{{"module.body.weight", at::ones({9})},
                       {"module.head.weight", at::ones({5})}};
  load(file);
  EXPECT_EQ(target["body.weight"].sum().item<float>(), 9);
  EXPECT_EQ(target["head.weight"].item<float>(), 0);
  EXPECT_THAT(contents_of(scratch / "log"), mentions("90.0%", "Of another shape: head.weight"));
  EXPECT_THAT(refusal([&] { load(file, "", Match::all); }), mentions("only 1 of 2"));
}

TEST_F(LoadWeights, AHeadForOtherClassesDoesNotCountAgainstTheMatch) {
  log.copy_to_file(scratch / "log");
  target["head.weight"] = at::zeros({100, 9});
  target["body.num_batches_tracked"] = at::zeros({}, at::kLong);
  load({{"_orig_mod.module.body.weight", at::ones({9})}, {"head.weight", at::ones({5, 9})}});
  EXPECT_THAT(contents_of(scratch / "log"), mentions("warning", "1 of 2 tensors"));
  EXPECT_THAT(
      refusal([&] { load({{"body.weight", at::ones({9})}, {"head.weight", at::ones({100, 8})}}); }),
      mentions("matches only 1 of 2"));
  EXPECT_THAT(
      refusal([&] { load({{"body.weight", at::ones({8})}, {"head.weight", at::ones({5, 9})}}); }),
      mentions("matches only 0 of 2"));
}

TEST_F(LoadWeights, APoorMatchSuggestsThePrefix) {
  const TensorMap file{{"net.body.weight", at::ones({9})}, {"net.head.weight", at::ones({1})}};
  EXPECT_THAT(refusal([&] { load(file); }), mentions("a.yaml:3", "0.0%", "`prefix: net`"));
  load(file, "net");
  EXPECT_EQ(target["head.weight"].item<float>(), 1);
}

TEST_F(LoadWeights, ASparseKernelFromSpconv2IsTurned) {
  target = {{"conv.weight", at::zeros({3, 3, 3, 4, 8})}};
  const at::Tensor outputs_first = at::arange(864.F).view({8, 3, 3, 3, 4});
  load({{"conv.weight", outputs_first}});
  EXPECT_EQ(target["conv.weight"][2][0][1][3][5].item<float>(),
            outputs_first[5][2][0][1][3].item<float>());
}

// Two blocks of a ViT, as `transformers` names them, and a backbone with the first.
class LoadByOtherNames : public LoadWeights {
 protected:
  LoadByOtherNames() {
    target = {{"cls_token", at::zeros({1, 1, 2})}, {"layers.0.attn.qkv.weight", at::zeros({3, 2})}};
    for (const char* block : {"0", "1"}) {
      for (float value = 1; const char* part : {"query", "key", "value"})
        file[fmt::format("vit.encoder.layer.{}.attention.attention.{}.weight", block, part)] =
            at::full({1, 2}, value++);
    }
  }

  TensorMap file{{"vit.embeddings.cls_token", at::ones({1, 1, 2})},
                 {"classifier.weight", at::ones({5, 2})}};
};

TEST_F(LoadByOtherNames, ProjectionsAreJoined) {
  load(file);
  EXPECT_TRUE(target["layers.0.attn.qkv.weight"].select(1, 0).equal(at::tensor({1.F, 2.F, 3.F})));
  EXPECT_EQ(target["cls_token"].sum().item<float>(), 2);
}

TEST_F(LoadByOtherNames, ATensorThatIsLeftOverOrLackingIsNamed) {
  file["vit.encoder.layer.0.layer_scale1.lambda1"] = at::ones({2});
  EXPECT_THAT(refusal([&] { load(file); }),
              mentions("is not the network", "layers.0.attn.gamma1.weight"));
  target["layers.0.attn.gamma1.weight"] = at::zeros({2});
  target["layers.0.attn.qkv.bias"] = at::zeros({3});
  EXPECT_THAT(refusal([&] { load(file); }),
              mentions("is not the network", "layers.0.attn.qkv.bias"));
}

TEST_F(LoadWeights, SwinsMergedPatchesAreReordered) {
  const std::string table = "blocks.0.attn.relative_position_bias_table";
  target = {{"stages.0.blocks.0.attn.w_msa.relative_position_bias_table", at::zeros({9, 1})},
            {"stages.0.downsample.norm.weight", at::zeros({8})}};
  load({{"layers.0." + table, at::ones({9, 1})},
        {"layers.0.downsample.norm.weight", at::arange(8.F)}});
  EXPECT_TRUE(target["stages.0.downsample.norm.weight"].equal(
      at::tensor({0, 4, 2, 6, 1, 5, 3, 7}, at::kFloat)));
}

TEST_F(LoadWeights, NonFiniteValuesAreRefused) {
  EXPECT_THAT(refusal([&] { load({{"body.weight", at::full({9}, NAN)}}); }),
              mentions("'body.weight' holds NaN"));
}

}  // namespace
}  // namespace keel

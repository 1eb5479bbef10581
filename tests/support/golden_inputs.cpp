// golden_inputs CONFIG FOLDER writes what a toolbox needs to compute a golden, under the names that
// the Dump hook gives a run's first step.
//
// With WEIGHTS as a third argument, it loads those, and also writes the network's outputs on the
// tuned path in float32.

#include <ATen/ATen.h>

#include "runtime/checkpoint/safetensors.h"
#include "tests/support/golden_case.h"

int main(int count, char** arguments) {
  using namespace keel;
  if (count != 3 && count != 4) return 2;
  const auto write = [folder = fs::path(arguments[2])](const std::string& name,
                                                       const auto& tensors) {
    fs::create_directories(folder);
    OutputFile file(folder / (name + ".safetensors"));
    write_safetensors({tensors.begin(), tensors.end()},
                      [&](std::string_view bytes) { file.write(bytes); });
  };
  const GoldenCase golden = count == 4 ? GoldenCase(arguments[1], {}) : GoldenCase(arguments[1]);
  if (count == 4) {
    Log log;
    InitContext{RandomKey(), log, fitting_of(*golden.model, {})}.load(golden.model->weights(),
                                                                      {arguments[3]});
    golden.model->eval();
    const at::NoGradGuard no_grad;
    write("outputs", golden.model->raw_outputs(golden.plain_batch, golden.context));
  }
  write("weights", golden.model->weights());
  write("batch_1_0", golden.batch);
  for (int i = 0; const Sample& sample : golden.samples) {
    write(fmt::format("sample_{}", i++), sample.fields);
  }
  TensorMap keys;
  for (const Layer* layer : golden.model->descendants()) {
    const RandomKey key = golden.context.key.fold(layer->path());
    keys[layer->path()] = at::tensor(static_cast<std::int64_t>(key.bits()));
  }
  keys["mix"] = at::tensor(static_cast<std::int64_t>(golden.context.key.fold("mix").bits()));
  write("keys_1_0", keys);
}

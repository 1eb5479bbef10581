// golden_inputs CONFIG FOLDER writes what a toolbox needs to compute a golden, under the names that
// the Dump hook gives a run's first step.

#include <ATen/ATen.h>

#include "runtime/checkpoint/safetensors.h"
#include "tests/support/golden_case.h"

int main(int count, char** arguments) {
  using namespace keel;
  if (count != 3) return 2;
  const auto write = [folder = fs::path(arguments[2])](const std::string& name,
                                                       const auto& tensors) {
    fs::create_directories(folder);
    OutputFile file(folder / (name + ".safetensors"));
    write_safetensors({tensors.begin(), tensors.end()},
                      [&](std::string_view bytes) { file.write(bytes); });
  };
  const GoldenCase golden(arguments[1]);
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

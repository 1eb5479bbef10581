#pragma once

#include <memory>
#include <string>

#include "keel/models.h"
#include "runtime/data/dataset.h"
#include "runtime/runtime.h"
#include "tests/models/encode.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {

/// Builds a toolbox's components from YAML, on files in a scratch folder.
class ComponentTest : public testing::Test {
 protected:
  explicit ComponentTest(std::string scope) : scope_(std::move(scope)) {
    register_runtime(registry);
    register_models(registry);
  }

  template <class Base>
  std::unique_ptr<Base> build(const std::string& yaml, const typename Base::Context& context) {
    const InlineConfig config(yaml);
    config.options.set_scope(scope_);
    return registry.build<Base>(config.options, context);
  }

  /// `options` are the entries of a mapping.
  std::unique_ptr<Dataset> dataset(const std::string& options) {
    return build<Dataset>(fmt::format("{{data_root: '{}', {}}}", scratch.path().string(), options),
                          {registry, log});
  }

  /// A black image of 100 x 50 pixels.
  static std::string blank_png() { return encode_png(at::zeros({50, 100, 3}, at::kByte)); }

  Registry registry;
  Log log;
  Scratch scratch;

 private:
  std::string scope_;
};

class TextTest : public ComponentTest {
 protected:
  TextTest() : ComponentTest("mmocr") {}
};

class ClipTest : public ComponentTest {
 protected:
  ClipTest() : ComponentTest("mmaction") {}
};

}  // namespace keel

// MMOCR's ConditionApply. Its condition is Python, which is evaluated as a config is: as data.
#include "models/image/image.h"
#include "models/text/parts.h"
#include "runtime/config/python/reader.h"
#include "runtime/data/transform.h"

namespace keel::text {
namespace {

class ConditionApply final : public Transform {
 public:
  ConditionApply(const Options& options, const Context& context)
      : condition_(options.get<std::string>("condition")),
        if_true_(options.one_or_many_sections("true_transforms"), context.registry),
        if_false_(options.one_or_many_sections("false_transforms"), context.registry) {
    try {
      holds_for({32, 100});
    } catch (const InputError& error) {
      options.fail("condition",
                   fmt::format("cannot be evaluated: {}\nIt may compute with results['img_shape'].",
                               error.what()));
    }
  }

  void apply(Sample& sample, Random& random) const override {
    (holds_for(size_of(image_of(sample))) ? if_true_ : if_false_).apply(sample, random);
  }

 private:
  bool holds_for(Size size) const {
    const std::string program =
        fmt::format("results = dict(img_shape=({}, {}))\nholds = True if ({}) else False\n",
                    size.height, size.width, condition_);
    const auto refuse = [](const auto&... /*arguments*/) { throw InputError("it names a file"); };
    const PythonReader::Bases no_files{[&](const Node& names) {
                                         refuse();
                                         return names;
                                       },
                                       [&](const std::string& /*module*/, const Origin& /*where*/) {
                                         refuse();
                                         return PythonFile();
                                       }};
    PythonReader reader;
    return Options(reader.read(program, "condition", no_files).tree).get<bool>("holds");
  }

  std::string condition_;
  Pipeline if_true_;
  Pipeline if_false_;
};

}  // namespace

void register_condition(Registry& registry) {
  registry.add<Transform, ConditionApply>("mmocr.ConditionApply");
}

}  // namespace keel::text

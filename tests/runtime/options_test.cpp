#include "runtime/config/registry.h"
#include "tests/support/expect.h"

namespace keel {
namespace {

TEST(Options, NamesTheFileLineAndPathOfAWrongValue) {
  const InlineConfig config("a:\n  n: 1.5\n  list: 3\n  p: 2\n  text: [x]");
  const Options a = config.options.section("a");
  EXPECT_THAT(refusal([&] { a.get<std::int64_t>("n"); }),
              mentions("test.yaml:2: a.n must be a whole number"));
  EXPECT_THAT(refusal([&] { a.get<std::vector<double>>("list"); }),
              mentions("test.yaml:3: a.list must be a list", "write [3]"));
  EXPECT_THAT(refusal([&] { a.get<double>("p", kFraction); }), mentions(":4:", "at most 1"));
  EXPECT_THAT(refusal([&] { a.get<std::string>("text"); }), mentions(":5:", "not a list"));
  EXPECT_THAT(refusal([&] { a.get<double>("absent"); }), mentions(":1: a.absent is missing"));
}

TEST(Options, RefusesAKeyThatNothingRead) {
  const InlineConfig config("a:\n  lr: 1\n  weight_decy: 2");
  const Options a = config.options.section("a");
  EXPECT_EQ(a.get<double>("lr"), 1);
  EXPECT_EQ(a.get_or("weight_decay", 0.5), 0.5);
  EXPECT_THAT(refusal([&] { config.options.finish(); }),
              mentions("test.yaml:3: unknown key 'weight_decy' in a", "'weight_decay'?"));
}

TEST(Options, ReportsWhatDoesNotApplyAndRefusesWhatIsNotSupported) {
  const InlineConfig config("pin_memory: true\nwith_cp: true");
  config.options.inapplicable({"pin_memory", "absent"});
  EXPECT_THAT(config.options.inapplicable_keys(), testing::ElementsAre("pin_memory"));
  EXPECT_THAT(refusal([&] { config.options.supports_only("with_cp", "false"); }),
              mentions("test.yaml:2", "does not support"));
}

TEST(Options, ASupportedNumberMayHaveAFractionOfZero) {
  const InlineConfig config("{a: 0.0, b: [1.0, 2], c: 0.05}");
  config.options.supports_only("a", "0");
  config.options.supports_only("b", "[1, 2.0]");
  EXPECT_THAT(refusal([&] { config.options.supports_only("c", "05"); }), mentions("is 0.05"));
}

struct Part {
  static constexpr std::string_view kKind = "part";
  using Context = NoContext;
  std::string name;
};

std::string build(const std::string& yaml, const std::string& scope = "") {
  Registry registry;
  for (const std::string name : {"Resize", "mmdet.Resize", "mmdet.FPN", "mmdet.Net", "mmseg.Net",
                                 "mmseg.Head", "mmocr.Head"}) {
    registry.add<Part>(name, [=](const Options& /*options*/, const NoContext& /*context*/) {
      return std::make_unique<Part>(name);
    });
  }
  const InlineConfig config(yaml);
  config.options.set_scope(scope);
  return registry.build<Part>(config.options, {})->name;
}

TEST(Registry, LooksInTheScopeAndThenAmongSharedNames) {
  EXPECT_EQ(build("type: Resize", "mmdet"), "mmdet.Resize");
  EXPECT_EQ(build("type: Resize", "mmseg"), "Resize");
  EXPECT_EQ(build("type: mmseg.Net", "mmdet"), "mmseg.Net");
  EXPECT_EQ(build("{type: Net, _scope_: mmseg}", "mmdet"), "mmseg.Net");
  EXPECT_EQ(build("type: FPN"), "mmdet.FPN");
  EXPECT_EQ(build("type: Net"), "mmdet.Net");
}

TEST(Registry, NeverGuessesBetweenToolboxes) {
  EXPECT_THAT(refusal([] { build("type: Head"); }), mentions("mmseg.Head", " or ", "mmocr.Head"));
  EXPECT_THAT(refusal([] { build("type: FPN", "mmseg"); }), mentions("not in the scope 'mmseg'"));
  EXPECT_THAT(refusal([] { build("type: Resise"); }), mentions("test.yaml:1", "'Resize'?"));
}

}  // namespace
}  // namespace keel

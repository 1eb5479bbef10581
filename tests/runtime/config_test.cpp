#include "runtime/config/diff.h"
#include "runtime/config/writer.h"
#include "runtime/core/random.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

class ConfigFiles : public testing::Test {
 protected:
  Node load(const std::string& text, const std::vector<std::string>& assignments = {},
            const std::string& name = "a.yaml") const {
    std::vector<Override> overrides(assignments.size());
    std::ranges::transform(assignments, overrides.begin(), parse_override);
    return load_config(scratch.write(name, text), overrides);
  }

  std::string resolved(const std::string& text, const std::vector<std::string>& sets = {}) const {
    return to_inline_yaml(load(text, sets));
  }

  std::string refused(const std::string& text, const std::vector<std::string>& sets = {}) const {
    return refusal([&] { load(text, sets); });
  }

  Scratch scratch;
};

TEST_F(ConfigFiles, ReadsNumbersAsPeopleWriteThem) {
  EXPECT_EQ(resolved("a: [5e-4, 10_000, +3, .5, None, True, 007, 2024_01, '12', no]"),
            R"({a: [0.0005, 10000, 3, 0.5, null, true, "007", "2024_01", "12", "no"]})");
}

TEST_F(ConfigFiles, MergesBasesAsMMEngineDoes) {
  scratch.write("base/one.yaml", "a: {x: 1, y: [1, 2], z: {k: 1}}");
  scratch.write("base/two.json", R"({"b": 2})");
  EXPECT_EQ(resolved("_base_: [base/one.yaml, base/two.json]\n"
                     "a: {y: [3], z: {_delete_: true, m: 2}}"),
            "{a: {x: 1, y: [3], z: {m: 2}}, b: 2}");
  EXPECT_THAT(refused("_base_: [base/one.yaml, base/one.yaml]"), mentions("two bases set 'a'"));
  EXPECT_THAT(refused("\n_base_: gone.yaml"), mentions("a.yaml:2", "gone.yaml does not exist"));
  EXPECT_THAT(refused("_base_: a.yaml"), mentions("inherits from itself"));
  EXPECT_THAT(refused("_base_: base/two.json\nb: {c: 1}"), mentions("a.yaml:2", "_delete_"));
}

TEST_F(ConfigFiles, ExpandsVariablesAfterMergingAndOverrides) {
  scratch.write("base.yaml", "root: data\nn: 1\nmodel: {path: '${root}/x', n: '${n}'}");
  EXPECT_EQ(resolved("_base_: base.yaml\nroot: child", {"n=[2,3]"}),
            "{root: child, n: [2, 3], model: {path: child/x, n: [2, 3]}}");
  EXPECT_EQ(*load("a: $${HOME}").find("a")->get_if<std::string>(), "${HOME}");
  EXPECT_THAT(refused("size: 1\na: ${sise}"), mentions("a.yaml:2", "Did you mean 'size'?"));
  EXPECT_THAT(refused("a: ${b}\nb: ${a}"), mentions("depends on itself"));
}

TEST_F(ConfigFiles, AnOverrideThroughAVariableChangesOneUse) {
  EXPECT_EQ(resolved("p: [{k: 1}]\nmodel:\n  a: ${p}\n  b: ${p}", {"model.a.0.k=2"}),
            "{p: [{k: 1}], model: {a: [{k: 2}], b: [{k: 1}]}}");
}

TEST_F(ConfigFiles, OverridesTakeMMEnginesSpellings) {
  EXPECT_EQ(resolved("model: {}", {"model.a=1,2", "model.b=[(1,2),(3,)]", "model.c='x,y'",
                                   "model.d.e=None", "model.f=it's"}),
            R"({model: {a: [1, 2], b: [[1, 2], [3]], c: "x,y", d: {e: null}, f: it's}})");
  EXPECT_EQ(*load("model: {}", {R"(model={a: "x[\"k\"]"})"}).find("model.a")->get_if<std::string>(),
            R"(x["k"])");
  EXPECT_THAT(refused("model: [1]", {"model.1=2"}), mentions("not an index", "has 1 items"));
  EXPECT_THAT(refused("model: {}", {"model"}), mentions("is not KEY=VALUE"));
  EXPECT_THAT(refused("model: {}", {"lr=1"}), mentions("'lr' is not a section"));
}

TEST_F(ConfigFiles, AllowsHelpersButNotANearMissOfASection) {
  EXPECT_EQ(resolved("norm_cfg: 1\nconv_cfg: 2"), "{norm_cfg: 1, conv_cfg: 2}");
  EXPECT_THAT(refused("a: 1\nparam_schedular: []"), mentions("a.yaml:2", "'param_scheduler'?"));
}

TEST_F(ConfigFiles, NamesTheLineOfADuplicateOrASyntaxError) {
  EXPECT_THAT(refused("a: 1\nb: 2\na: 3"), mentions("a.yaml:3", "duplicate key 'a'", "a.yaml:1"));
  EXPECT_THAT(refused("a:\n\tb: 1"), mentions("a.yaml:2", "not tabs"));
  EXPECT_THAT(refusal([&] { load("{\"a\": 1,\n\"a\": 2}", {}, "a.json"); }),
              mentions("a.json:2", "duplicate"));
  EXPECT_THAT(refusal([&] { load("{\n\"a\": [1,\n]]}", {}, "a.json"); }), mentions("a.json:3"));
}

TEST_F(ConfigFiles, ReadsFilesAsEditorsSaveThem) {
  using namespace std::string_literals;
  for (const std::string& text : {"\xef\xbb\xbf"s + "a: 1  \r\n\r\nb: é\r\n", "a: 1\rb: é\r"s,
                                  "\xff\xfe"
                                  "a\0:\0 \0"
                                  "1\0\n\0b\0:\0 \0\xe9\0"s}) {
    EXPECT_EQ(resolved(text), "{a: 1, b: é}");
  }
}

TEST_F(ConfigFiles, RunsNoCode) {
  EXPECT_THAT(refused("a: !!python/object/apply:os.getcwd []"), mentions("runs no code"));
  EXPECT_EQ(resolved("a: !!python/tuple [1, 2]"), "{a: [1, 2]}");
}

TEST_F(ConfigFiles, RefusesWhatGrowsPastItsLimits) {
  EXPECT_THAT(refused("a: " + std::string(100, '[') + std::string(100, ']')), mentions("nested"));
  std::string aliases = "a0: &a0 [1]\n";
  std::string variables = "a0: [1]\n";
  for (int i = 1; i < 40; ++i) {
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    variables += fmt::format("a{0}: ['${{a{1}}}', '${{a{1}}}']\n", i, i - 1);
  }
  EXPECT_THAT(refused(aliases), mentions("past the limit"));
  EXPECT_THAT(refused(variables), mentions("past the limit"));
  EXPECT_THAT(refused("a: " + std::string(9 * kMebibyte, 'x')), mentions("limit of 8.0 MiB"));
}

std::string random_text(Random& random) {
  constexpr auto kPieces = std::to_array<const char*>(
      {"a", " ", ":", "#", "-",    "'",    "\"", "\n", "\t", "${", "}", "[", ",",
       "1", "e", ".", "é", "null", "true", "\\", "*",  "&",  "!",  "%", "~", "$"});
  std::string text;
  for (auto left = random.below(5); left > 0; --left) text += kPieces[random.below(kPieces.size())];
  return text;
}

Node random_tree(Random& random, int depth) {
  const auto kind = random.below(depth > 0 ? 7 : 5);
  if (kind == 0) return {};
  if (kind == 1) return {random.chance(0.5)};
  if (kind == 2) return {static_cast<std::int64_t>(random.bits())};
  if (kind == 3) {
    return {std::ldexp(random.uniform(-1, 1), static_cast<int>(random.below(200)) - 99)};
  }
  if (kind == 4) return {random_text(random)};
  Node::List list(random.below(4));
  for (Node& item : list) item = random_tree(random, depth - 1);
  if (kind == 5) return {list};
  Node::Map map;
  for (const Node& item : list) map[random_text(random)] = item;
  return {map};
}

bool identical(const Node& a, const Node& b) {
  return std::visit(
      [&]<class T>(const T& value) {
        const T* other = b.get_if<T>();
        if constexpr (std::is_same_v<T, Node::List>) {
          return other && std::ranges::equal(value, *other, identical);
        } else if constexpr (std::is_same_v<T, Node::Map>) {
          return other && value.names() == other->names() &&
                 std::ranges::equal(value | std::views::values, *other | std::views::values,
                                    identical);
        } else {
          return other && value == *other;
        }
      },
      a.value);
}

TEST(ConfigProperty, WhatIsWrittenReadsBackTheSame) {
  Random random(RandomKey(1));
  for (int trial = 0; trial < 3000; ++trial) {
    const Node tree{Node::Map{{"a", random_tree(random, 3)}}};
    const Node read = parse_resolved_config(to_yaml(tree), "test.yaml");
    ASSERT_TRUE(identical(tree, read)) << to_yaml(tree) << "became\n" << to_yaml(read);
    ASSERT_TRUE(differences(tree, read).empty());
  }
}

TEST_F(ConfigFiles, DamagedTextIsReadOrRefusedByName) {
  const Named<std::string> samples{
      {"a.yaml", "n: &n 3\nmodel:\n  a: [1, {b: '${n}'}]\n  c: *n\n  <<: {d: \"x\"}\n"},
      {"a.json", R"({"n": 3, "model": {"a": [1, {"b": "${n}"}], "c": null}})"}};
  Random random(RandomKey(2));
  int refusals = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    for (auto [name, text] : samples) {
      for (int edit = 0; edit < 2; ++edit) {
        text.replace(random.below(std::ssize(text)), random.below(3), random_text(random));
      }
      try {
        load(text, {}, name);
      } catch (const InputError& error) {
        ASSERT_THAT(error.what(), mentions(name)) << text;
        ++refusals;
      }
    }
  }
  EXPECT_GT(refusals, 500);
}

}  // namespace
}  // namespace keel

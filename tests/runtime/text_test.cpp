// Unicode, encodings, and the secrets in URLs.

#include "runtime/core/text.h"

#include "runtime/config/writer.h"
#include "runtime/core/random.h"
#include "runtime/core/secrets.h"
#include "runtime/core/unicode.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

namespace keel {
namespace {

using namespace std::string_literals;

TEST(Unicode, CaseChangesAsInPython) {
  EXPECT_EQ(to_upper("straße ё"), "STRASSE Ё");
  EXPECT_EQ(to_lower("ΟΔΟΣ Ä"), "οδος ä");
}

TEST(Unicode, FilesAreReadInTheEncodingOfTheirMark) {
  const Scratch scratch;
  for (const std::string& bytes :
       {"\xff\xfe\xe9\0\r\0\n\0"s, "\xfe\xff\0\xe9"s, "\xff\xfe\0\0\xe9\0\0\0"s}) {
    EXPECT_THAT(read_lines(scratch.write("a", bytes)), testing::ElementsAre("é"));
  }
  EXPECT_THAT(refusal([&] { read_lines(scratch.write("a", "cat\ncaf\xe9")); }),
              mentions("a:2", "UTF-8"));
  EXPECT_EQ(to_utf8("\xc6\xfb\xb3\xb5", "GB2312"), "汽车");
  EXPECT_EQ(to_utf8("a", "no such encoding"), std::nullopt);
}

TEST(Secrets, OnlyTheSecretPartsOfAUrlAreHidden) {
  for (const auto& [text, hidden] :
       Named<std::string>{{"at https://me:pw@host:80/a.pth?token=k&download=true: gone",
                           "at https://***@host:80/a.pth?token=***&download=true: gone"},
                          {"'http://host/a?k3y#sig=s'.", "'http://host/a?***#sig=***'."},
                          {"http://me:p/w@host/a and s3://key@bucket/b",
                           "http://***@host/a and s3://***@bucket/b"},
                          {"http://[::1]:80/model@v1/a.pth me@home?",
                           "http://[::1]:80/model@v1/a.pth me@home?"}}) {
    EXPECT_EQ(hide_secrets(text), hidden);
  }
}

TEST(SecretsProperty, NoneSurvivesInAnErrorALogOrAConfig) {
  constexpr std::string_view kMarks = "@:%=+-_~!*/";
  Random random(RandomKey(8));
  const auto secret = [&] {
    return fmt::format("XY{}{}ZW", kMarks[random.below(kMarks.size())], random.below(99));
  };
  for (int trial = 0; trial < 500; ++trial) {
    const std::string url = fmt::format("https://me:{}@host/a.pth?v=1&key={}", secret(), secret());
    for (const std::string& shown : {std::string(InputError("{}: gone", url).what()),
                                     printable_message(url), to_yaml({url})}) {
      ASSERT_THAT(shown, testing::Not(testing::ContainsRegex("XY|ZW"))) << url;
      ASSERT_EQ(hide_secrets(shown), shown);
    }
  }
}

}  // namespace
}  // namespace keel

#include "runtime/weights/hugging_face.h"

#include <algorithm>
#include <regex>

#include "runtime/core/text.h"
#include "runtime/weights/download.h"
#include "runtime/weights/shared_cache.h"

namespace keel {
namespace {

constexpr std::string_view kHubScheme = "hf://";
constexpr std::size_t kCommitLength = 40;
constexpr std::size_t kSha256Length = 64;

bool is_hash(std::string_view text, std::size_t length) {
  return text.size() == length && text.find_first_not_of("0123456789abcdef") == std::string::npos;
}

bool is_switched_on(const char* variable) {
  const std::string value = lower_case(variable_or(variable, ""));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

fs::path hub_home() {
  return expand_home(
      variable_or("HF_HOME", variable_or("XDG_CACHE_HOME", "~/.cache") + "/huggingface"));
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  std::string token = variable_or("HF_TOKEN", variable_or("HUGGING_FACE_HUB_TOKEN", ""));
  const fs::path file = expand_home(variable_or("HF_TOKEN_PATH", hub_home() / "token"));
  if (std::error_code absent; token.empty() && fs::is_regular_file(file, absent))
    token = read_text_file(file, kMebibyte);
  std::erase_if(token, [](char letter) { return letter <= ' '; });
  return token;
}

long seconds_in(const char* variable, long fallback) {
  constexpr long kLongest = 3600;
  return std::clamp(parse_number<long>(variable_or(variable, "")).value_or(fallback), 1L, kLongest);
}

// The hash that names the file's content, without the quotes of an ETag.
std::string content_hash(const Download& answer) {
  const std::string* linked = answer.headers.find("x-linked-etag");
  const std::string* tag = linked ? linked : answer.headers.find("etag");
  std::string hash = tag ? *tag : "";
  if (hash.starts_with("W/")) hash.erase(0, 2);
  std::erase(hash, '"');
  return hash;
}

}  // namespace

bool HubModel::names_one(std::string_view location) {
  return lower_case(location.substr(0, kHubScheme.size())) == kHubScheme;
}

HubModel::HubModel(const std::string& location) {
  constexpr std::size_t kLongest = 256;
  const std::regex form(R"((\w[\w.-]*)/(\w[\w.-]*)(?:@(\w[\w.-]*))?)");
  const std::string text = location.substr(kHubScheme.size());
  std::smatch parts;
  if (text.size() > kLongest || !std::regex_match(text, parts, form)) {
    throw InputError(
        "{}: a model on Hugging Face is named hf://OWNER/NAME, or hf://OWNER/NAME@REVISION",
        location);
  }
  name_ = parts.format("$1/$2");
  revision_ = parts[3].matched ? parts.str(3) : "main";
  const std::string cache =
      variable_or("HF_HUB_CACHE", variable_or("HUGGINGFACE_HUB_CACHE", hub_home() / "hub"));
  folder_ = expand_home(cache) / parts.format("models--$1--$2");
}

fs::path HubModel::cached(const std::string& file) const {
  std::error_code absent;
  std::string commit = revision_;
  if (const fs::path branch = folder_ / "refs" / revision_; fs::is_regular_file(branch, absent))
    commit = trim(read_file(branch, kMebibyte));
  const fs::path path = folder_ / "snapshots" / commit / file;
  return is_hash(commit, kCommitLength) && fs::exists(path, absent) ? path : fs::path();
}

// The content is a blob, which each commit's folder links to, and a branch is a file that holds its
// commit.
fs::path HubModel::update(const std::string& file,
                          const std::function<void(std::string_view)>& check, Log& log) const {
  const auto address = [&](const std::string& revision) {
    return fmt::format("{}/{}/resolve/{}/{}", variable_or("HF_ENDPOINT", "https://huggingface.co"),
                       name_, revision, file);
  };
  const Download answer = download({.url = address(revision_),
                                    .patience_seconds = seconds_in("HF_HUB_ETAG_TIMEOUT", 10),
                                    .token = hub_token(),
                                    .wants_body = false},
                                   log);
  const std::string* commit = answer.headers.find("x-repo-commit");
  const std::string hash = content_hash(answer);
  if (!commit || !is_hash(*commit, kCommitLength) ||
      !(is_hash(hash, kCommitLength) || is_hash(hash, kSha256Length))) {
    throw InputError("the server does not answer as Hugging Face's hub does. Check HF_ENDPOINT.");
  }
  const fs::path blob = folder_ / "blobs" / hash;
  fs::path link = folder_ / "snapshots" / *commit / file;
  if (!fs::exists(link)) {
    fs::create_directories(blob.parent_path());
    fs::create_directories(link.parent_path());
    if (!fs::exists(blob)) log.info("Downloading {}", address(revision_));
    const Descriptor turn = wait_for_turn(blob.parent_path());
    if (!fs::exists(blob)) {
      const Download fresh =
          download({.url = address(*commit),
                    .sha256_prefix = hash.size() == kSha256Length ? hash : "",
                    .patience_seconds = seconds_in("HF_HUB_DOWNLOAD_TIMEOUT", 30),
                    .token = hub_token()},
                   log);
      check(*fresh.bytes);
      publish(blob, *fresh.bytes);
    }
    // Another process may have made the link, and some file systems have no links.
    std::error_code failure;
    fs::create_symlink(fs::path("../../blobs") / hash, link, failure);
    if (!fs::exists(link)) fs::copy_file(blob, link);
  }
  if (cached(file) != link) {
    fs::create_directories(folder_ / "refs");
    publish(folder_ / "refs" / revision_, *commit);
  }
  return link;
}

fs::path HubModel::fetch(const std::string& file,
                         const std::function<void(std::string_view)>& check, Log& log) const {
  fs::path known = cached(file);
  const bool is_offline =
      is_switched_on("HF_HUB_OFFLINE") || is_switched_on("TRANSFORMERS_OFFLINE");
  if (!known.empty() && (is_offline || is_hash(revision_, kCommitLength))) return known;
  try {
    if (is_offline) throw InputError("HF_HUB_OFFLINE is set");
    return update(file, check, log);
  } catch (const std::exception& exception) {
    const Error error = as_error(exception);
    if (known.empty()) {
      const std::string message = fmt::format(
          "cannot fetch {} of {} into {}: {}\nA private model needs HF_TOKEN. "
          "`hf download {}` fills the same cache, and HF_HOME moves it.",
          file, name_, folder_.string(), error.what(), name_);
      if (error.fault() == Fault::input) throw InputError("{}", message);
      throw Error(error.fault(), message);
    }
    log.warn("cannot tell whether {} has changed, so the cached copy is used: {}", name_,
             error.what());
    return known;
  }
}

}  // namespace keel

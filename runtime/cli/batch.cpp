// Many files at once.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "command.hpp"
#include "wavesmith/code_object.hpp"

namespace wavesmith::cli {
namespace {

namespace fs = std::filesystem;

Batch::Result attempt(const std::function<Batch::Result(const Input&)>& job, const Input& input) {
  try {
    std::error_code ignored;  // writing the file says why
    if (input.in_folder) fs::create_directories(fs::path(input.output).parent_path(), ignored);
    return job(input);
  } catch (const Error& error) {
    std::vector<Diagnostic> diagnostics = error.diagnostics();
    for (Diagnostic& diagnostic : diagnostics) {
      if (diagnostic.file.empty()) diagnostic.file = display_name(input.path);
    }
    return {false, {}, Error(std::move(diagnostics)).text() + '\n'};
  } catch (const std::bad_alloc&) {
    return {false, {}, Diagnostic{"out of memory", display_name(input.path)}.text() + '\n'};
  }
}

// Prints results in the order of the inputs, under a line of progress.
class Output {
 public:
  explicit Output(size_t count) : results_(count), shows_progress_(count > 1 && isatty(STDERR_FILENO) != 0) {}

  void add(size_t index, Batch::Result result) {
    const std::scoped_lock lock(mutex_);
    failed_ += result.fine ? 0 : 1;
    results_[index] = std::move(result);
    if (shows_progress_) std::fputs("\r\033[K", stderr);
    for (; printed_ < results_.size() && results_[printed_]; ++printed_) {
      const Batch::Result next = std::move(results_[printed_].value());
      std::fwrite(next.out.data(), 1, next.out.size(), stdout);
      std::fflush(stdout);
      std::fwrite(next.errors.data(), 1, next.errors.size(), stderr);
    }
    if (++done_ < results_.size() && shows_progress_) fmt::print(stderr, "{} of {} files", done_, results_.size());
  }

  [[nodiscard]] int finish() const {
    if (failed_ != 0 && results_.size() > 1)
      fmt::print(stderr, "{} of {} files have faults\n", failed_, results_.size());
    return failed_ == 0 && std::ferror(stdout) == 0 ? kFine : kFault;
  }

 private:
  std::mutex mutex_;
  std::vector<std::optional<Batch::Result>> results_;
  bool shows_progress_;
  size_t printed_ = 0;
  size_t done_ = 0;
  size_t failed_ = 0;
};

}  // namespace

std::string display_name(const std::string& path) { return path == "-" ? "<stdin>" : path; }

std::string read_input(const std::string& path) {
  std::string content = read_file(path);
  if (content.empty()) throw Error({{"the file is empty", display_name(path)}});
  return content;
}

Program parse_file(const std::string& path, ParseOptions options) {
  options.file = display_name(path);
  std::string text = read_input(path);
  if (is_code_object(text))
    throw Error({{"this is not assembly text; `wavesmith disasm` gives a code object's", options.file}});
  return parse(std::move(text), options);
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return path != "-" && fs::is_directory(path, ignored);
}

void keep_input(const std::string& input, const std::string& output) {
  std::error_code ignored;
  if (input != "-" && output != "-" && fs::is_regular_file(input, ignored) && fs::equivalent(input, output, ignored))
    throw UsageError("the output would replace the input " + input);
}

bool names_folder(const std::string& output) { return output.ends_with('/') || is_folder(output); }

std::vector<std::string> files_under(const std::string& folder, const std::vector<std::string_view>& extensions,
                                     const std::string& skipped) {
  std::vector<std::string> names;
  for (fs::recursive_directory_iterator walk(folder), end; walk != end; ++walk) {
    const fs::path& path = walk->path();
    std::error_code ignored;
    // Editors and archivers leave hidden files such as .#k.s and ._k.s.
    if (path.filename().native().starts_with('.') || (!skipped.empty() && fs::equivalent(path, skipped, ignored))) {
      walk.disable_recursion_pending();
    } else if (std::ranges::contains(extensions, path.extension()) && !is_folder(path)) {
      names.push_back(path.lexically_relative(folder));
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

void Batch::declare(Options& options) {
  options.add("inputs", paths_, "Files, folders of .s files, or - for standard input", Options::kRequired);
  options.add("-j,--jobs", jobs_, "Files to work on at once (default: one for each core)");
  options.add(parsing);
}

const std::vector<Input>& Batch::inputs() {
  for (const std::string& path : std::exchange(paths_, {})) {
    if (!is_folder(path)) {
      inputs_.push_back({inputs_.size(), path, fs::path(path).filename()});
      continue;
    }
    const std::vector<std::string> names = files_under(path, {".s", ".S"}, earlier_outputs_);
    if (names.empty()) throw Error({{"the folder holds no .s files", path}});
    for (const std::string& name : names) inputs_.push_back({inputs_.size(), fs::path(path) / name, name});
  }
  return inputs_;
}

void Batch::direct_to(const std::string& output, std::string_view extension) {
  const bool to_folder = names_folder(output);
  if (to_folder && extension == ".s") earlier_outputs_ = output;
  if (inputs().size() > 1 && !to_folder)
    throw UsageError("several inputs need a folder for their outputs: end -o with /");
  std::map<std::string, const Input*> taken;
  for (Input& input : inputs_) {
    if (to_folder && input.path == "-") throw UsageError("standard input has no name to give an output in a folder");
    input.in_folder = to_folder;
    input.output = to_folder ? (fs::path(output) / input.name).replace_extension(extension).string() : output;
    keep_input(input.path, input.output);
    if (const auto [earlier, is_new] = taken.try_emplace(input.output, &input); !is_new) {
      throw UsageError(
          fmt::format("{} and {} would both be written to {}", earlier->second->path, input.path, input.output));
    }
  }
}

int Batch::run(const std::function<Result(const Input&)>& job) {
  const size_t count = inputs().size();
  Output output(count);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    for (size_t index = next++; index < count; index = next++) output.add(index, attempt(job, inputs_[index]));
  };
  if (jobs_ == 0 && count > 1) jobs_ = std::thread::hardware_concurrency();
  {
    std::vector<std::jthread> helpers;
    for (size_t threads = 1; threads < std::min<size_t>(jobs_, count); ++threads) helpers.emplace_back(work);
    work();
  }
  return output.finish();
}

}  // namespace wavesmith::cli

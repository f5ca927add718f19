// The command's entry point, and the one file that sees CLI11.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <new>

#include "command.hpp"

namespace wavesmith::cli {

std::vector<Command>& commands() {
  static std::vector<Command> registered;
  return registered;
}

void Options::flag(const char* names, bool& value, const char* help) { app_.add_flag(names, value, help); }

void Options::add(const char* names, std::string& value, const char* help, Need need) {
  app_.add_option(names, value, help)->required(need);
}

void Options::add(const char* names, std::vector<std::string>& values, const char* help, Need need) {
  // `-I a b.s` must leave b.s to the inputs.
  app_.add_option(names, values, help)->required(need)->allow_extra_args(names[0] != '-');
}

void Options::add(const char* names, unsigned& value, const char* help, const std::vector<unsigned>& choices) {
  CLI::Option* option = app_.add_option(names, value, help);
  if (!choices.empty()) option->check(CLI::IsMember(choices));
}

void Options::add(ParseOptions& parsing) {
  app_.add_option("--chip", parsing.chip, "Such as gfx942 or gfx942:xnack- (default: from .amdgcn_target)")
      ->check([](const std::string& chip) -> std::string {
        try {
          parse({}, {.chip = chip});
          return {};
        } catch (const Error& error) {
          return error.what();
        }
      });
  add("--wave", parsing.wave, "Lanes in a wave (default: from the descriptor, or the chip's own)", {32, 64});
  add("--code-object-version", parsing.code_object_version, "For text that does not name its own", {4, 5, 6});
  add("-I", parsing.include_folders, "A folder to search for .include");
  add("-D", parsing.defines, "Set a symbol: NAME=VALUE, or NAME for 1");
}

namespace {

int fail(int status, std::string_view message) {
  fmt::print(stderr, "wavesmith: error: {}\n", message);
  return status;
}

int run(int count, char** words) {
  CLI::App app("Assembles, checks and schedules AMD GPU kernels.", "wavesmith");
  app.set_version_flag("--version",
                       fmt::format("wavesmith {} (databases {})", WAVESMITH_VERSION, database_fingerprint()));
  app.require_subcommand(1);
  std::sort(commands().begin(), commands().end(),
            [](const Command& a, const Command& b) { return std::string_view(a.name) < b.name; });
  const std::string_view asked = count > 1 ? words[1] : "-";
  std::function<int()> chosen;
  for (const Command& command : commands()) {
    // Declaring options takes time, so a command that is named is the only one declared.
    if (!asked.starts_with('-') && asked != command.name) continue;
    Options options(*app.add_subcommand(command.name, command.summary));
    if (asked == command.name) chosen = command.prepare(options);
  }
  if (!asked.starts_with('-') && !chosen)
    throw UsageError(fmt::format("there is no command '{}'; see wavesmith --help", asked));
  try {
    app.parse(count, words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}; see wavesmith {}{}--help", error.what(), chosen ? asked : "", chosen ? " " : ""));
  }
  if (!chosen) throw UsageError("the command comes first; see wavesmith --help");
  const int status = chosen();
  return std::fflush(stdout) == 0 ? status : fail(kFault, "cannot write to standard output");
}

}  // namespace
}  // namespace wavesmith::cli

int main(int count, char** words) {
  using namespace wavesmith::cli;
  prefer_huge_pages();
  std::signal(SIGXFSZ, SIG_IGN);  // so that a write past the limit fails, and its draft is removed
  try {
    return run(count, words);
  } catch (const UsageError& error) {
    return fail(kWrongCall, error.what());
  } catch (const wavesmith::Error& error) {
    std::fputs((error.text() + '\n').c_str(), stderr);
    return kFault;
  } catch (const std::bad_alloc&) {
    return fail(kFault, "out of memory");
  } catch (const std::exception& error) {
    return fail(kFault, error.what());
  }
}

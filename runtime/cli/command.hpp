// What every command shares. A command is one file here, with a struct and a registration:
//
//   struct Count {
//     Batch batch;
//     void declare(Options& options) { batch.declare(options); }
//     int run() { return batch.run([](const Input& input) { return Batch::Result{}; }); }
//   };
//   const Registration<Count> kCount("count", "Count instructions");
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "wavesmith/files.hpp"
#include "wavesmith/program.hpp"

namespace CLI {
class App;
}

namespace wavesmith::cli {

constexpr int kFine = 0;
constexpr int kFault = 1;  // also what a thrown wavesmith::Error ends in
constexpr int kWrongCall = 2;

// Thrown for a wrong call.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// CLI11, kept out of the commands' files because it is slow to compile.
// `names` is as in "-o,--output", or has no dash for a positional argument.
class Options {
 public:
  enum Need : bool { kOptional, kRequired };

  explicit Options(CLI::App& app) : app_(app) {}

  void flag(const char* names, bool& value, const char* help);
  void add(const char* names, std::string& value, const char* help, Need need = kOptional);
  void add(const char* names, std::vector<std::string>& values, const char* help, Need need = kOptional);
  // With `choices`, any other number is a wrong call.
  void add(const char* names, unsigned& value, const char* help, const std::vector<unsigned>& choices = {});
  // --chip, --wave, --code-object-version, -I and -D.
  void add(ParseOptions& parsing);

 private:
  CLI::App& app_;
};

struct Command {
  const char* name;
  const char* summary;
  // Declares the options, and gives what to run once they are read.
  std::function<int()> (*prepare)(Options&);
};
std::vector<Command>& commands();

template <class Body>
struct Registration {
  Registration(const char* name, const char* summary) {
    commands().push_back({name, summary, [](Options& options) -> std::function<int()> {
                            auto body = std::make_shared<Body>();
                            body->declare(options);
                            return [body] { return body->run(); };
                          }});
  }
};

// How messages name a path: `-` is <stdin>.
std::string display_name(const std::string& path);
// An empty file is refused: it is what a failed generator leaves.
std::string read_input(const std::string& path);
Program parse_file(const std::string& path, ParseOptions options);

// The files under a folder whose names end in one of `extensions`, relative to it and sorted. What is hidden is left
// out, and so is the folder `skipped`.
std::vector<std::string> files_under(const std::string& folder, const std::vector<std::string_view>& extensions,
                                     const std::string& skipped = {});
bool is_folder(const std::string& path);
// Throws UsageError if the two are one file.
void keep_input(const std::string& input, const std::string& output);

struct Input {
  size_t index = 0;
  std::string path;
  std::string name;         // the part of the path below the folder that was given, or else the file's name
  std::string output = {};  // set by Batch::direct_to
  bool in_folder = false;   // the output's folders are made as needed
};

// Many files at once: folders, -j, progress on a terminal, and carrying on past a bad file.
class Batch {
 public:
  // What a job has to say. It is printed in the order of the inputs, however the threads finish.
  struct Result {
    bool fine = true;
    std::string out = {};
    std::string errors = {};
  };

  // The inputs, -j, and the options of Options::add(ParseOptions&).
  void declare(Options& options);

  // With folders replaced by the .s files under them.
  const std::vector<Input>& inputs();
  // Gives each input an output. If `output` is a folder or ends in a slash, that is the input's name inside it, with
  // `extension`; otherwise there must be one input.
  void direct_to(const std::string& output, std::string_view extension);
  [[nodiscard]] Program parse(const Input& input) const { return parse_file(input.path, parsing); }

  // A job that throws Error has failed. Gives the exit status.
  int run(const std::function<Result(const Input&)>& job);

  ParseOptions parsing;

 private:
  std::vector<std::string> paths_;
  std::vector<Input> inputs_;
  std::string earlier_outputs_;  // a folder whose .s files are no inputs
  unsigned jobs_ = 0;
};

bool names_folder(const std::string& output);

// To be called first, before there is a second thread.
void prefer_huge_pages();

}  // namespace wavesmith::cli

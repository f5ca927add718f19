#include "object/metadata.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <memory>
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>
#include <span>

#include "object/elf.hpp"
#include "syntax/scanner.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

constexpr std::string_view kOwner("AMDGPU\0\0", 8);  // padded to a dword
constexpr uint32_t kMetadataNote = 32;

struct Node {
  // In the order in which LLVM sorts a map's keys.
  enum class Kind : uint8_t { Negative, Number, Boolean, Real, Text, List, Map };

  Kind kind = Kind::Text;
  uint64_t bits = 0;
  std::string text = {};
  std::vector<Node> items = {};  // a map's keys and values alternate
  yaml_mark_t mark = {};

  [[noreturn]] void fail(std::string message) const { throw MetadataError{std::move(message), mark.line, mark.column}; }
  Node* find(std::string_view key) {
    for (size_t index = 0; index < items.size(); index += 2) {
      if (items[index].text == key) return &items[index + 1];
    }
    return nullptr;
  }
};
using Kind = Node::Kind;

// LLVM's rules: quotes change nothing, and only `!str` makes text of what looks like a number.
Node scalar(std::string_view text, bool is_text) {
  Node node{.text = std::string(text)};
  if (is_text || text.empty()) return node;
  if (text == "true" || text == "false") return {Kind::Boolean, text == "true" ? 1U : 0U, node.text};
  const bool negative = text[0] == '-';
  std::string_view digits = text.substr(negative ? 1 : 0);
  const size_t prefix = digits.size() > 2 && digits[0] == '0' ? std::string_view("bBoOxX").find(digits[1]) : 6;
  const int base = prefix < 6 ? std::array{2, 8, 16}[prefix / 2] : digits.starts_with('0') ? 8 : 10;
  if (prefix < 6) digits.remove_prefix(2);
  uint64_t number = 0;
  if (const auto read = std::from_chars(digits.begin(), digits.end(), number, base);
      read.ptr == text.end() && read.ec == std::errc() && (!negative || number <= INT64_MAX)) {
    return {negative ? Kind::Negative : Kind::Number, negative ? -number : number, node.text};
  }
  double real = 0;
  if (const auto read = std::from_chars(text.begin(), text.end(), real);
      read.ptr == text.end() && read.ec == std::errc()) {
    return {Kind::Real, std::bit_cast<uint64_t>(real), node.text};
  }
  return node;
}

class YamlReader {
 public:
  explicit YamlReader(std::string_view yaml) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(yaml.data()), yaml.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Node document() {
    next();
    if (next() != YAML_DOCUMENT_START_EVENT) fail("there is no document");
    next();
    Node root = node(0);
    next();
    if (next() != YAML_STREAM_END_EVENT) fail("there is more than one document");
    return root;
  }

 private:
  [[noreturn]] void fail(std::string message) const { Node{.mark = event_.start_mark}.fail(std::move(message)); }

  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      Node{.mark = parser_.problem_mark}.fail(
          fmt::format("YAML {}", parser_.problem != nullptr ? parser_.problem : "is too large"));
    }
    return event_.type;
  }

  Node node(unsigned depth) {
    if (depth > limits::kMetadataDepth)
      fail(fmt::format("values are nested more than {} deep", limits::kMetadataDepth));
    if (++count_ > limits::kMetadataValues) fail(fmt::format("there are more than {} values", limits::kMetadataValues));
    if (event_.type == YAML_ALIAS_EVENT) fail("aliases are not supported");
    Node result{event_.type == YAML_MAPPING_START_EVENT ? Kind::Map : Kind::List};
    if (event_.type == YAML_SCALAR_EVENT) {
      const auto& read = event_.data.scalar;
      const bool is_text = read.tag != nullptr && std::string_view(reinterpret_cast<char*>(read.tag)).ends_with("str");
      // A key with no value has an empty list, as in LLVM.
      if (read.length != 0 || read.style != YAML_PLAIN_SCALAR_STYLE) {
        result = scalar({reinterpret_cast<char*>(read.value), read.length}, is_text);
      }
    }
    result.mark = event_.start_mark;
    if (event_.type == YAML_SCALAR_EVENT) return result;
    while (next() != YAML_MAPPING_END_EVENT && event_.type != YAML_SEQUENCE_END_EVENT) {
      result.items.push_back(node(depth + 1));
    }
    return result;
  }

  yaml_parser_t parser_{};
  yaml_event_t event_{};
  size_t count_ = 0;
};

struct Rule {
  std::string_view key;
  Kind kind;
  bool required = false;
  std::string_view choices = {};  // with a blank on either side of each
};

// clang-format off
constexpr auto kRootRules = std::to_array<Rule>({
    {"amdhsa.version", Kind::List, true}, {"amdhsa.kernels", Kind::List, true}, {"amdhsa.printf", Kind::List}});
constexpr auto kKernelRules = std::to_array<Rule>({
    {".name", Kind::Text, true}, {".symbol", Kind::Text, true}, {".args", Kind::List},
    {".kernarg_segment_size", Kind::Number, true}, {".kernarg_segment_align", Kind::Number, true},
    {".group_segment_fixed_size", Kind::Number, true}, {".private_segment_fixed_size", Kind::Number, true},
    {".wavefront_size", Kind::Number, true}, {".sgpr_count", Kind::Number, true}, {".vgpr_count", Kind::Number, true},
    {".max_flat_workgroup_size", Kind::Number, true}, {".sgpr_spill_count", Kind::Number},
    {".vgpr_spill_count", Kind::Number}, {".uses_dynamic_stack", Kind::Boolean}, {".language", Kind::Text},
    {".language_version", Kind::List}, {".reqd_workgroup_size", Kind::List}, {".workgroup_size_hint", Kind::List}});
constexpr auto kArgumentRules = std::to_array<Rule>({
    {".name", Kind::Text}, {".type_name", Kind::Text}, {".size", Kind::Number, true}, {".offset", Kind::Number, true},
    {".pointee_align", Kind::Number}, {".is_const", Kind::Boolean}, {".is_restrict", Kind::Boolean},
    {".is_volatile", Kind::Boolean}, {".address_space", Kind::Text, false, " private global constant local generic region "},
    {".access", Kind::Text, false, " read_only write_only read_write "},
    {".actual_access", Kind::Text, false, " read_only write_only read_write "},
    {".value_kind", Kind::Text, true,
     " by_value global_buffer dynamic_shared_pointer sampler image pipe queue hidden_block_count_x"
     " hidden_block_count_y hidden_block_count_z hidden_group_size_x hidden_group_size_y hidden_group_size_z"
     " hidden_remainder_x hidden_remainder_y hidden_remainder_z hidden_global_offset_x hidden_global_offset_y"
     " hidden_global_offset_z hidden_grid_dims hidden_none hidden_printf_buffer hidden_hostcall_buffer hidden_heap_v1"
     " hidden_default_queue hidden_completion_action hidden_multigrid_sync_arg hidden_dynamic_lds_size"
     " hidden_private_base hidden_shared_base hidden_queue_ptr "}});
// clang-format on

void check(Node& map, std::span<const Rule> rules) {
  constexpr std::array kNames{"", "a whole number", "true or false", "", "text", "a list", "a map"};
  if (map.kind != Kind::Map) map.fail("expected a map");
  for (const Rule& rule : rules) {
    Node* value = map.find(rule.key);
    if (value == nullptr && rule.required) map.fail(fmt::format("this lacks {}", rule.key));
    if (value == nullptr) continue;
    if (rule.kind == Kind::Text && value->kind < Kind::Text) value->kind = Kind::Text;
    if (value->kind != rule.kind)
      value->fail(fmt::format("{} must be {}", rule.key, kNames[static_cast<int>(rule.kind)]));
    if (!rule.choices.empty() && !rule.choices.contains(' ' + value->text + ' ')) {
      value->fail(fmt::format("'{:.60}' is no {}", value->text, rule.key));
    }
  }
}

struct Output {
  std::string& bytes;
  void write(const char* data, size_t size) { bytes.append(data, size); }
};

// As LLVM does: single precision wherever the magnitude allows. The library would turn 1.0 into an integer.
void pack_real(Output& out, double value) {
  const bool single =
      std::abs(value) >= std::numeric_limits<float>::min() && std::abs(value) <= std::numeric_limits<float>::max();
  const uint64_t bits = single ? std::bit_cast<uint32_t>(static_cast<float>(value)) : std::bit_cast<uint64_t>(value);
  out.bytes += single ? '\xca' : '\xcb';
  for (int shift = single ? 24 : 56; shift >= 0; shift -= 8) out.bytes += static_cast<char>(bits >> shift);
}

std::vector<const Node*> sorted_keys(const Node& map) {
  const auto rank = [](const Node* key) {
    return std::tuple(key->kind, key->kind == Kind::Text ? 0 : key->bits,
                      key->kind == Kind::Text ? std::string_view(key->text) : "");
  };
  std::vector<const Node*> keys;
  for (size_t index = 0; index < map.items.size(); index += 2) keys.push_back(&map.items[index]);
  std::stable_sort(keys.begin(), keys.end(), [&](const Node* a, const Node* b) { return rank(a) < rank(b); });
  for (size_t index = 0; index < keys.size(); ++index) {
    if (keys[index]->kind > Kind::Text) keys[index]->fail("a key must be text or a number");
    if (index > 0 && rank(keys[index - 1]) == rank(keys[index])) keys[index]->fail("this key is given twice");
  }
  return keys;
}

void pack(Output& out, const Node& node) {
  msgpack::packer<Output> packer(out);
  if (node.kind == Kind::Negative) packer.pack_int64(static_cast<int64_t>(node.bits));
  if (node.kind == Kind::Number) packer.pack_uint64(node.bits);
  if (node.kind == Kind::Boolean) node.bits != 0 ? packer.pack_true() : packer.pack_false();
  if (node.kind == Kind::Real) pack_real(out, std::bit_cast<double>(node.bits));
  if (node.kind == Kind::Text) packer.pack_str(node.text.size()).pack_str_body(node.text.data(), node.text.size());
  if (node.kind == Kind::List) {
    packer.pack_array(node.items.size());
    for (const Node& item : node.items) pack(out, item);
  }
  if (node.kind == Kind::Map) {
    packer.pack_map(node.items.size() / 2);
    for (const Node* key : sorted_keys(node)) {
      pack(out, key[0]);
      pack(out, key[1]);
    }
  }
}

std::string quoted(std::string_view text) {
  const bool is_text = scalar(text, false).kind == Kind::Text && !text.empty();
  if (is_text && starts_name(text[0]) && !text.starts_with("..") &&
      std::all_of(text.begin(), text.end(), continues_name)) {
    return std::string(text);
  }
  std::string result = is_text ? "\"" : "!str \"";
  for (const unsigned char c : text) {
    result += c < ' ' || c == '"' || c == '\\' || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  }
  return result + '"';
}

// The cursor stands after `key:` or `-`, or at the start of the document. `indent` is that of the items.
void print_yaml(std::string& out, const msgpack::object& value, size_t indent) {
  using Type = msgpack::type::object_type;
  const auto start_item = [&] { out.ends_with("  -") ? out += ' ' : (out += '\n').append(indent, ' '); };
  if (value.type == Type::POSITIVE_INTEGER) out += fmt::format(" {}", value.via.u64);
  if (value.type == Type::NEGATIVE_INTEGER) out += fmt::format(" {}", value.via.i64);
  if (value.type == Type::FLOAT32 || value.type == Type::FLOAT64) out += fmt::format(" {:.17e}", value.via.f64);
  if (value.type == Type::BOOLEAN) out += value.via.boolean ? " true" : " false";
  if (value.type == Type::STR) out += ' ' + quoted({value.via.str.ptr, value.via.str.size});
  if (value.type == Type::ARRAY) {
    if (value.via.array.size == 0) out += " []";
    for (const msgpack::object& item : std::span(value.via.array.ptr, value.via.array.size)) {
      start_item();
      print_yaml(out += '-', item, indent + 2);
    }
  }
  if (value.type == Type::MAP) {
    if (value.via.map.size == 0) out += " {}";
    for (const msgpack::object_kv& item : std::span(value.via.map.ptr, value.via.map.size)) {
      start_item();
      std::string key;
      print_yaml(key, item.key, 0);
      out.append(key, std::min<size_t>(1, key.size())) += ':';
      print_yaml(out, item.val, indent + 2);
    }
  }
}

}  // namespace

Metadata read_metadata(std::string_view yaml) {
  Node root = YamlReader(yaml).document();
  check(root, kRootRules);
  Metadata metadata;
  const Node& version = *root.find("amdhsa.version");
  if (version.items.size() != 2 || version.items[0].kind != Kind::Number || version.items[1].kind != Kind::Number) {
    version.fail("amdhsa.version must be two numbers");
  }
  metadata.minor_version = version.items[1].bits;
  for (Node& kernel : root.find("amdhsa.kernels")->items) {
    check(kernel, kKernelRules);
    metadata.workgroup_sizes.emplace_back(kernel.find(".symbol")->text, kernel.find(".max_flat_workgroup_size")->bits);
    if (Node* arguments = kernel.find(".args")) {
      for (Node& argument : arguments->items) check(argument, kArgumentRules);
    }
  }
  std::string packed;
  Output out{packed};
  pack(out, root);
  const Elf64_Nhdr header{kOwner.size() - 1, static_cast<uint32_t>(packed.size()), kMetadataNote};
  metadata.note.assign(reinterpret_cast<const char*>(&header), sizeof header).append(kOwner).append(packed);
  metadata.note.resize(aligned(metadata.note.size(), 4));
  return metadata;
}

std::optional<std::string> metadata_text(std::string_view notes) try {
  constexpr size_t kStart = sizeof(Elf64_Nhdr) + kOwner.size();
  std::string text;
  while (notes.size() > kStart) {
    const std::string_view packed = notes.substr(kStart, load<Elf64_Nhdr>(notes.data()).n_descsz);
    const size_t most = std::min(packed.size(), limits::kMetadataValues / limits::kMetadataDepth);
    const msgpack::object_handle root = msgpack::unpack(packed.data(), packed.size(), nullptr, nullptr,
                                                        {most, most, packed.size(), 0, 0, limits::kMetadataDepth});
    std::string yaml = "---";
    print_yaml(yaml, root.get(), 0);
    const std::string again = read_metadata(yaml += "\n...\n").note;
    if (!notes.starts_with(again)) return {};
    notes.remove_prefix(again.size());
    text += ".amdgpu_metadata\n" + yaml + ".end_amdgpu_metadata\n";
  }
  return notes.empty() ? std::optional(text) : std::nullopt;
} catch (const msgpack::unpack_error&) {
  return {};
} catch (const MetadataError&) {
  return {};
}

}  // namespace wavesmith

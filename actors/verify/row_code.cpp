#include "actors/verify/row_code.hpp"

#include <endian.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "records/text.hpp"

namespace sluice {
namespace {

// A value is its kind, and then eight bytes, or a length and that many.
constexpr size_t shown_bytes = 80;
constexpr size_t longest_text = shown_bytes + 1 + sizeof(XXH128_hash_t);
constexpr size_t longest_value = 2 + longest_text;
// Flipped, so that codes sort as integers do.
constexpr uint64_t sign_bit = uint64_t{1} << 63;

char* put_bytes(char* out, const void* bytes, size_t size) {
  return std::copy_n(static_cast<const char*>(bytes), size, out);
}

char* put(char* out, const Value& value) {
  *out++ = static_cast<char>(value.kind);
  if (value.is_null()) return out;
  if (!is_spelt(value.kind)) {
    const uint64_t bits = htobe64(static_cast<uint64_t>(value.integer) ^ sign_bit);
    return put_bytes(out, &bits, sizeof bits);
  }
  const std::string_view text = value.text;
  *out++ = static_cast<char>(std::min(text.size(), longest_text));
  if (text.size() < longest_text) return std::ranges::copy(text, out).out;
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return put_bytes(std::copy_n(text.begin(), longest_text - sizeof hash, out), &hash, sizeof hash);
}

/// Removes the first value from `code`.
Value take(std::string_view& code) {
  const auto take_bytes = [&](size_t size) {
    const std::string_view bytes = code.substr(0, size);
    code.remove_prefix(size);
    return bytes;
  };
  const auto kind = static_cast<Kind>(take_bytes(1)[0]);
  if (kind == Kind::Null) return {};
  if (is_spelt(kind)) return Value::spelt(kind, take_bytes(take_bytes(1)[0]));
  uint64_t bits = 0;
  take_bytes(sizeof bits).copy(reinterpret_cast<char*>(&bits), sizeof bits);
  return Value::of(kind, static_cast<int64_t>(be64toh(bits) ^ sign_bit));
}

}  // namespace

std::vector<Value> RowLayout::decode(std::string_view code) const {
  std::vector<Value> values(fields.size());
  for (Value& value : values) value = take(code);
  return values;
}

std::optional<std::string_view> RowLayout::key_of(std::string_view code) const {
  if (key_fields == 0) return std::nullopt;
  std::string_view rest = code;
  for (size_t field = 0; field < key_fields; ++field) {
    if (take(rest).is_null()) return std::nullopt;
  }
  return code.substr(0, code.size() - rest.size());
}

std::string RowLayout::name(std::span<const Value> values) const {
  constexpr size_t longest_name = 2000;
  const auto key = values.first(key_fields);
  if (!key.empty() && std::ranges::none_of(key, &Value::is_null)) values = key;
  std::vector<std::string> parts;
  for (const Value& value : values)
    parts.push_back(fields[parts.size()].column.name + " = " + show_value(value));
  return excerpt(join(parts, ", "), longest_name);
}

std::string show_value(const Value& value) {
  if (value.is_null()) return "NULL";
  Value shown = value;
  size_t size = value.kind == Kind::Bytes ? shown_bytes / 2 : shown_bytes;
  const bool cut = value.text.size() > size;
  while (cut && value.kind == Kind::Text && (value.text[size] & 0xC0) == 0x80) --size;
  shown.text = value.text.substr(0, size);
  const std::string text = to_text(shown);
  return (value.kind == Kind::Text ? '"' + replace_all(text, "\n", "\\n") + '"' : text) +
         (cut ? "..." : "");
}

RowCoder::RowCoder(const RowLayout& layout)
    : layout_(layout), code_(layout.fields.size() * longest_value, '\0') {
  for (const auto& field : layout.fields) forms_.emplace_back(field.column.type, field.untyped);
}

RowCoder::Code RowCoder::encode(const std::vector<Array>& columns, RowIndex row) {
  char* const start = code_.data();
  char* end = start;
  const char* key_end = nullptr;
  size_t done = 0;
  for (const auto& field : layout_.fields) {
    end = put(end, forms_[done](columns[field.position][row]));
    if (++done == layout_.key_fields) key_end = end;
  }
  return {{start, end}, {start, key_end != nullptr ? key_end : end}};
}

}  // namespace sluice

//! The description of an array: `.zarray` in version 2, and `zarr.json` in version 3.

use super::{codecs::Codec, json::Json};
use crate::Problem;

/// An array's elements, with their bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Element {
    Boolean,
    Signed(usize),
    Unsigned(usize),
    Float(usize),
    /// UTF-8 of any length.
    Text,
    /// UTF-32, and bytes, padded with zeros.
    Wide(usize),
    Narrow(usize),
}

/// Many chunks in one file, with an index of their places.
pub(super) struct Shards {
    pub shape: Vec<usize>,
    pub has_checksum: bool,
    pub is_index_first: bool,
}

pub(super) struct Metadata {
    pub shape: Vec<usize>,
    pub chunk: Vec<usize>,
    pub element: Element,
    /// The value of a chunk that is not stored.
    pub fill: f64,
    pub fill_text: String,
    /// In the order in which they were applied.
    pub codecs: Vec<Codec>,
    pub is_column_major: bool,
    pub shards: Option<Shards>,
    /// What a chunk's file name starts with, and what parts its numbers.
    pub prefix: String,
    pub separator: &'static str,
}

struct Reader<'a>(&'a str);

impl Metadata {
    pub fn new(name: &str, description: Json<'_>) -> Result<Self, Problem> {
        let reader = Reader(name);
        let metadata = if description.get("zarr_format").size() == Some(2) {
            reader.second(description)?
        } else {
            reader.third(description)?
        };
        let dimensions = metadata.shape.len();
        let fits = |shape: &[usize]| shape.len() == dimensions && !shape.contains(&0);
        let is_tiled = |shards: &Shards| {
            fits(&shards.shape)
                && shards.shape.iter().zip(&metadata.chunk).all(|(shard, chunk)| shard % chunk == 0)
        };
        if !(1..=2).contains(&dimensions)
            || !fits(&metadata.chunk)
            || !metadata.shards.as_ref().is_none_or(is_tiled)
        {
            return Err(Problem::Layout {
                element: name.into(),
                expected: "an array of one or two dimensions in regular chunks",
            });
        }
        Ok(metadata)
    }
}

impl Reader<'_> {
    fn unsupported(&self, what: &str, value: Json<'_>) -> Problem {
        Problem::Unsupported { element: self.0.into(), uses: format!("the {what} {value}") }
    }

    fn sizes(&self, value: Json<'_>) -> Result<Vec<usize>, Problem> {
        value.sizes().ok_or_else(|| self.unsupported("shape", value))
    }

    fn codec(&self, name: Json<'_>) -> Result<Option<Codec>, Problem> {
        Ok(Some(match name.text().unwrap_or_default().trim_start_matches("numcodecs.") {
            "vlen-utf8" => return Ok(None),
            "blosc" => Codec::Blosc,
            "zstd" => Codec::Zstd,
            "gzip" => Codec::Gzip,
            "zlib" => Codec::Zlib,
            "crc32c" => Codec::Checksum,
            _ => return Err(self.unsupported("codec", name)),
        }))
    }

    fn second(&self, description: Json<'_>) -> Result<Metadata, Problem> {
        let dtype = description.get("dtype").text().unwrap_or_default();
        let size = dtype
            .get(2..)
            .and_then(|size| size.parse::<u16>().ok())
            .map(usize::from)
            .filter(|&size| size > 0);
        let element = match (dtype.get(..2).unwrap_or_default(), size) {
            ("|b", Some(1)) => Element::Boolean,
            ("|i" | "<i", Some(size)) => Element::Signed(size),
            ("|u" | "<u", Some(size)) => Element::Unsigned(size),
            ("<f", Some(size @ (4 | 8))) => Element::Float(size),
            ("|O", _) => Element::Text,
            ("<U", Some(size)) => Element::Wide(4 * size),
            ("|S", Some(size)) => Element::Narrow(size),
            _ => return Err(self.unsupported("type", description.get("dtype"))),
        };
        let mut codecs = Vec::new();
        for codec in description
            .get("filters")
            .items()
            .into_iter()
            .flatten()
            .chain([description.get("compressor")])
        {
            if !codec.is_null() {
                codecs.extend(self.codec(codec.get("id"))?);
            }
        }
        Ok(Metadata {
            shape: self.sizes(description.get("shape"))?,
            chunk: self.sizes(description.get("chunks"))?,
            element,
            fill: fill(description),
            fill_text: description.get("fill_value").text().unwrap_or_default().into(),
            codecs,
            is_column_major: description.get("order").is("F"),
            shards: None,
            prefix: String::new(),
            separator: if description.get("dimension_separator").is("/") { "/" } else { "." },
        })
    }

    fn third(&self, description: Json<'_>) -> Result<Metadata, Problem> {
        let (grid, keys) = (description.get("chunk_grid"), description.get("chunk_key_encoding"));
        if !grid.get("name").is("regular") {
            return Err(self.unsupported("grid", grid.get("name")));
        }
        let has_old_keys = keys.get("name").is("v2");
        let separator = match keys.get("configuration").get("separator").text() {
            Some("/") => "/",
            None if !has_old_keys => "/",
            _ => ".",
        };
        let mut metadata = Metadata {
            shape: self.sizes(description.get("shape"))?,
            chunk: self.sizes(grid.get("configuration").get("chunk_shape"))?,
            element: self.element(description.get("data_type"))?,
            fill: fill(description),
            fill_text: description.get("fill_value").text().unwrap_or_default().into(),
            codecs: Vec::new(),
            is_column_major: false,
            shards: None,
            prefix: if has_old_keys { String::new() } else { format!("c{separator}") },
            separator,
        };
        let mut codecs = description.get("codecs");
        if codecs.at(0).get("name").is("sharding_indexed") && codecs.at(1).is_null() {
            let inner = codecs.at(0).get("configuration");
            let shape =
                std::mem::replace(&mut metadata.chunk, self.sizes(inner.get("chunk_shape"))?);
            let has_checksum = inner.get("index_codecs").at(1).get("name").is("crc32c");
            metadata.shards = Some(Shards {
                shape,
                has_checksum,
                is_index_first: inner.get("index_location").is("start"),
            });
            codecs = inner.get("codecs");
        }
        for codec in codecs.items().into_iter().flatten() {
            match codec.get("name").text() {
                Some("bytes") if !codec.get("configuration").get("endian").is("big") => {}
                Some("bytes") => {
                    return Err(
                        self.unsupported("byte order", codec.get("configuration").get("endian"))
                    );
                }
                Some("transpose") => {
                    metadata.is_column_major ^=
                        codec.get("configuration").get("order").at(0).size() == Some(1)
                }
                _ => metadata.codecs.extend(self.codec(codec.get("name"))?),
            }
        }
        Ok(metadata)
    }

    fn element(&self, data_type: Json<'_>) -> Result<Element, Problem> {
        let name = data_type.text().or(data_type.get("name").text()).unwrap_or_default();
        let kind = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let bytes = name[kind.len()..].parse::<usize>().unwrap_or(0) / 8;
        let length = data_type
            .get("configuration")
            .get("length_bytes")
            .size()
            .filter(|length| (1..1 << 20).contains(length));
        Ok(match (kind, bytes, length) {
            ("bool", ..) => Element::Boolean,
            ("int", 1..=8, _) => Element::Signed(bytes),
            ("uint", 1..=8, _) => Element::Unsigned(bytes),
            ("float", 4 | 8, _) => Element::Float(bytes),
            ("string", ..) => Element::Text,
            ("fixed_length_utf", _, Some(length)) => Element::Wide(length),
            ("null_terminated_bytes", _, Some(length)) => Element::Narrow(length),
            _ => return Err(self.unsupported("type", data_type)),
        })
    }
}

/// Text among numbers spells NaN or an infinity, neither of which is a value.
fn fill(description: Json<'_>) -> f64 {
    let fill = description.get("fill_value");
    fill.number().unwrap_or(if fill.is_null() { 0.0 } else { f64::NAN })
}

//! A request body, written field by field: what never changes comes first, so that each request
//! starts with the one before it. Images are not held in memory, but read from their files while sending.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::ser::{SerializeMap, SerializeSeq};
use serde::{Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};

use crate::agent::model::failure::Sent;
use crate::base::{ToolSpec, store};
use crate::config::{Model, Quirks};
use crate::sys;

pub struct RequestBody {
    pub json: String,
    pub sent: Sent,
    images: Images,
}

#[derive(Default)]
struct Images {
    folder: PathBuf,
    /// Stands in the JSON for each of `paths`. It is random, so that no message can contain it.
    placeholder: String,
    paths: Vec<PathBuf>,
}

const INFALLIBLE: &str = "the keys are strings, and memory takes any write";

/// The body's fields, in the order in which they are given.
pub struct Fields<'a> {
    pub quirks: Quirks,
    object: <&'a mut serde_json::Serializer<Vec<u8>> as Serializer>::SerializeMap,
    /// The names in `extraBody`, whose values replace ours.
    overridden: Vec<&'a str>,
    has_external_tools: bool,
    images: Images,
}

/// A list whose items are added one at a time, so that the history is never copied whole.
pub struct Items<'a> {
    pub quirks: Quirks,
    images: &'a mut Images,
    write: &'a mut dyn FnMut(&RawValue),
}

impl Fields<'_> {
    pub fn field(&mut self, name: &str, value: impl Serialize) {
        if !self.overridden.contains(&name) {
            self.object.serialize_entry(name, &value).expect(INFALLIBLE);
        }
    }

    /// Limits the output to `reserve`, if the config or the server calls for a limit.
    pub fn output_cap(&mut self, name: &str, model: &Model, reserve: usize) {
        let cap = self.quirks.output_cap;
        if model.max_output.is_some() || model.needs_output_cap || cap.is_some() {
            self.field(name, reserve.min(cap.unwrap_or(usize::MAX)));
        }
    }

    /// `shape` gives a tool as this format has it.
    pub fn tools<'t, T: Serialize>(&mut self, tools: &'t [ToolSpec], shape: fn(&'t ToolSpec) -> T) {
        self.has_external_tools = tools.iter().any(|tool| tool.is_external);
        if !tools.is_empty() {
            self.field("tools", tools.iter().map(shape).collect::<Vec<_>>());
        }
    }

    pub fn list(&mut self, name: &str, fill: impl Fn(&mut Items)) {
        let list = Unwritten {
            quirks: self.quirks,
            images: RefCell::new(&mut self.images),
            fill: &fill,
        };
        self.object.serialize_entry(name, &list).expect(INFALLIBLE);
    }
}

/// A list that is filled while serde writes it.
struct Unwritten<'a> {
    quirks: Quirks,
    images: RefCell<&'a mut Images>,
    fill: &'a dyn Fn(&mut Items),
}

impl Serialize for Unwritten<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut list = serializer.serialize_seq(None)?;
        let write = &mut |item: &RawValue| list.serialize_element(item).expect(INFALLIBLE);
        (self.fill)(&mut Items {
            quirks: self.quirks,
            images: &mut self.images.borrow_mut(),
            write,
        });
        list.end()
    }
}

impl Items<'_> {
    pub fn push(&mut self, item: impl Serialize) {
        (self.write)(&to_raw_value(&item).expect(INFALLIBLE));
    }

    /// Text that becomes the stored image `name` in base64. Use these in the order in which they are made.
    pub fn image(&mut self, name: &str) -> String {
        let Images {
            folder,
            placeholder,
            paths,
        } = self.images;
        if paths.is_empty() {
            *placeholder = sys::random_hex(16);
        }
        paths.push(folder.join(name));
        placeholder.clone()
    }

    pub fn image_url(&mut self, name: &str) -> String {
        format!(
            "data:{};base64,{}",
            store::mime_type(name),
            self.image(name)
        )
    }
}

impl RequestBody {
    pub fn write(
        model: &Model,
        quirks: Quirks,
        folder: &Path,
        fill: impl FnOnce(&mut Fields),
    ) -> RequestBody {
        let mut json = serde_json::Serializer::new(Vec::new());
        let object = json.serialize_map(None).expect(INFALLIBLE);
        let images = Images {
            folder: folder.to_owned(),
            ..Images::default()
        };
        let mut fields = Fields {
            quirks,
            object,
            overridden: Vec::new(),
            has_external_tools: false,
            images,
        };
        fields.field("model", &model.id);
        fields.field("stream", true);
        let ours = ["model", "stream", "messages", "input"];
        for (name, value) in model
            .extra_body
            .iter()
            .filter(|(name, _)| !ours.contains(&name.as_str()))
        {
            // Null removes a field that we would send.
            if !value.is_null() {
                fields.field(name, value);
            }
            fields.overridden.push(name);
        }
        for (name, value) in [("temperature", quirks.temperature), ("top_p", quirks.top_p)] {
            if let Some(value) = value {
                fields.field(name, value);
            }
        }
        fill(&mut fields);
        let Fields {
            object,
            images,
            has_external_tools,
            ..
        } = fields;
        SerializeMap::end(object).expect(INFALLIBLE);
        let json = String::from_utf8(json.into_inner()).expect("serde_json writes UTF-8");
        RequestBody {
            json,
            sent: Sent {
                quirks,
                has_images: !images.paths.is_empty(),
                has_external_tools,
                has_format: false,
            },
            images,
        }
    }

    /// The length, and the bytes.
    pub fn open(self) -> io::Result<(u64, Box<dyn Read>)> {
        if self.images.paths.is_empty() {
            return Ok((self.json.len() as u64, Box::new(Cursor::new(self.json))));
        }
        let (mut length, mut content): (u64, Box<dyn Read>) = (0, Box::new(io::empty()));
        for (at, text) in self.json.split(&self.images.placeholder).enumerate() {
            length += text.len() as u64;
            content = Box::new(content.chain(Cursor::new(text.to_owned())));
            if let Some(path) = self.images.paths.get(at) {
                let file = File::open(path)?;
                length += file.metadata()?.len().div_ceil(3) * 4;
                content = Box::new(content.chain(Base64 {
                    file,
                    encoded: Cursor::default(),
                }));
            }
        }
        Ok((length, content))
    }
}

/// The base64 crate encodes into a writer, and ureq wants a reader.
struct Base64 {
    file: File,
    encoded: Cursor<String>,
}

impl Read for Base64 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.encoded.position() == self.encoded.get_ref().len() as u64 {
            let mut block = Vec::new();
            (&self.file).take(3 * 8192).read_to_end(&mut block)?;
            self.encoded = Cursor::new(BASE64_STANDARD.encode(block));
        }
        self.encoded.read(buffer)
    }
}

//! Images and files that come in base64 with a message.

use std::borrow::Cow;
use std::io::{self, Read};

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::read::DecoderReader;
use serde::Deserialize;

use crate::agent::Hub;
use crate::base::{Block, Error, Result, Store, disk, invalid, mask, storage, store, text};
use crate::limits::{FILES_PER_MESSAGE, IMAGES_PER_MESSAGE};

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with mimeType and data"
)]
pub struct Image<'a> {
    pub mime_type: String,
    #[serde(borrow)]
    pub data: Cow<'a, str>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with name and data")]
pub struct Upload<'a> {
    pub name: String,
    #[serde(borrow)]
    pub data: Cow<'a, str>,
}

fn decoder(data: &str) -> impl Read {
    let data = match data.contains(['\n', '\r']) {
        true => Cow::Owned(data.replace(['\n', '\r'], "").into_bytes()),
        false => Cow::Borrowed(data.as_bytes()),
    };
    DecoderReader::new(io::Cursor::new(data), &STANDARD_PAD_INDIFFERENT)
}

impl Upload<'_> {
    pub fn content(&self) -> impl Read {
        decoder(&self.data)
    }

    pub fn refusal(&self, store: &Store, cause: io::Error) -> Error {
        let name = text::preview(&self.name, 100);
        match (cause.raw_os_error(), cause.kind()) {
            (Some(_), _) => storage(&store.folder, cause),
            (_, io::ErrorKind::InvalidData) => {
                invalid(format!("The `data` of {name} is not base64."))
            }
            _ => invalid(format!("The file {name} cannot be taken: {cause}.")),
        }
    }
}

/// Stores a message's images, and returns the references that stand for them.
pub fn store_images(hub: &Hub, images: &[Image]) -> Result<Vec<Block>> {
    if images.len() > IMAGES_PER_MESSAGE {
        return Err(invalid(format!(
            "A message may have {IMAGES_PER_MESSAGE} images. Send the others in the next one."
        )));
    }
    let store = &hub.services().toolbox.store;
    let store_one = |(number, image): (usize, &Image)| {
        let unusable = || {
            invalid(format!(
                "Image {number} is not a PNG, JPEG, GIF or WebP in base64. Convert it, and send it again."
            ))
        };
        let (start, _) = disk::read_up_to(decoder(&image.data), 12).map_err(|_| unusable())?;
        store::image_extension(&start)
            .filter(|_| image.mime_type.starts_with("image/"))
            .ok_or_else(unusable)?;
        let stored =
            store
                .put(decoder(&image.data), "bin")
                .map_err(|cause| match cause.raw_os_error() {
                    Some(_) => storage(&store.folder, cause),
                    None => unusable(),
                });
        Ok(stored?.reference())
    };
    all_or_none(hub, (1..).zip(images).map(store_one))
}

/// Likewise, each reference after its file's name.
pub(crate) fn store_files(hub: &Hub, files: &[Upload]) -> Result<Vec<Block>> {
    if files.len() > FILES_PER_MESSAGE {
        return Err(invalid(format!(
            "A message may have {FILES_PER_MESSAGE} files. Send the others in the next one."
        )));
    }
    let store = &hub.services().toolbox.store;
    let store_one = |file: &Upload| {
        let stored = store.put(file.content(), store::extension_of(&file.name));
        Ok(stored
            .map_err(|cause| file.refusal(store, cause))?
            .reference())
    };
    let named = |(file, reference): (&Upload, Block)| {
        let name = mask(&text::preview(&file.name, 200)).replace(['[', ']'], "");
        [Block::text(format!("[Attached: {name}]")), reference]
    };
    Ok(files
        .iter()
        .zip(all_or_none(hub, files.iter().map(store_one))?)
        .flat_map(named)
        .collect())
}

fn all_or_none(hub: &Hub, stored: impl Iterator<Item = Result<Block>>) -> Result<Vec<Block>> {
    let mut references = Vec::new();
    for reference in stored {
        references.push(
            reference.inspect_err(|_| crate::agent::stored_files::discard(hub, &references))?,
        );
    }
    Ok(references)
}

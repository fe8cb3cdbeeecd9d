//! Scales images down to what a model takes, before they join the conversation.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

use crate::model::ImageLimits;
use crate::session::conversation::{Attachment, Content, ToolResult};

/// Anthropic refuses a longer side once a request holds over 20 images. An image stays in the history, so it has to fit
/// later requests too. Providers scale down to about this size anyway.
const MAX_SIDE: u32 = 2000;
/// This is the most that every provider takes, in base64, so that an image outlives a change of model.
const MAX_ENCODED_BYTES: usize = 5_000_000;
const JPEG_QUALITY: u8 = 85;

/// Scales an image down if it is too large, and returns a sentence that says so. Blocks.
/// An image that can't be decoded is left to the provider, unless it is known to be too large.
pub fn fit_image(attachment: &mut Attachment, limits: ImageLimits) -> Result<Option<String>, String> {
    let Attachment { name, content: Content::Image { media_type, base64 } } = attachment else { return Ok(None) };
    let (max_side, max_bytes) = (limits.max_side.min(MAX_SIDE), limits.max_bytes.min(MAX_ENCODED_BYTES));
    let bytes = STANDARD.decode(&*base64).unwrap_or_default();
    let size = reader(&bytes).and_then(ImageReader::into_dimensions).ok();
    if base64.len() <= max_bytes && size.is_none_or(|(width, height)| width.max(height) <= max_side) {
        return Ok(None);
    }
    let failed = |error| format!("{name} is too big for the model, and can't be scaled down: {error}.");
    let original = decode(&bytes).map_err(failed)?;
    let mut side = max_side.min(original.width().max(original.height()));
    // PNG keeps the text of a screenshot sharp, so it is tried once, for all but photographs.
    let mut format = if media_type == "image/jpeg" { ImageFormat::Jpeg } else { ImageFormat::Png };
    let mut scaled = original.thumbnail(side, side);
    loop {
        let encoded = STANDARD.encode(encode(&scaled, format).map_err(failed)?);
        if encoded.len() <= max_bytes || side == 1 {
            (*media_type, *base64) = (format.to_mime_type().into(), encoded);
            let [from, to] = [original, scaled].map(|image| format!("{}x{}", image.width(), image.height()));
            return Ok((from != to).then(|| format!("{name} was scaled down from {from} to {to} pixels.")));
        }
        if std::mem::replace(&mut format, ImageFormat::Jpeg) == ImageFormat::Jpeg {
            side = (side * 3 / 4).max(1);
            scaled = original.thumbnail(side, side);
        }
    }
}

/// Fits each image of a result, and leaves out those that can't be made to fit. The text says what was done. Blocks.
pub(super) fn fit_images(mut result: ToolResult, limits: ImageLimits) -> ToolResult {
    result.media.retain_mut(|attachment| {
        let fitted = fit_image(attachment, limits);
        if let Ok(Some(note)) | Err(note) = &fitted {
            result.text += &format!("\n[{note}]");
        }
        fitted.is_ok()
    });
    result
}

/// Whether this is an image that can't be decoded. Blocks.
pub(super) fn is_damaged(attachment: &Attachment) -> bool {
    let Content::Image { base64, .. } = &attachment.content else { return false };
    !STANDARD.decode(base64).is_ok_and(|bytes| decode(&bytes).is_ok())
}

fn reader(bytes: &[u8]) -> ImageResult<ImageReader<Cursor<&[u8]>>> {
    Ok(ImageReader::new(Cursor::new(bytes)).with_guessed_format()?)
}

fn decode(bytes: &[u8]) -> ImageResult<DynamicImage> {
    // A camera stores the rotation apart from the pixels, and encoding them again would lose it.
    let orientation = reader(bytes)?.into_decoder()?.orientation()?;
    let mut image = reader(bytes)?.decode()?;
    image.apply_orientation(orientation);
    Ok(image)
}

fn encode(image: &DynamicImage, format: ImageFormat) -> ImageResult<Vec<u8>> {
    let mut bytes = Cursor::new(Vec::new());
    if format == ImageFormat::Jpeg {
        JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY).encode_image(&on_white(image))?;
    } else {
        image.write_to(&mut bytes, format)?;
    }
    Ok(bytes.into_inner())
}

/// JPEG has no transparency, and dark text on a transparent background would turn black on black.
fn on_white(image: &DynamicImage) -> image::RgbImage {
    if !image.color().has_alpha() {
        return image.to_rgb8();
    }
    let mut canvas = image::RgbaImage::from_pixel(image.width(), image.height(), image::Rgba([255; 4]));
    image::imageops::overlay(&mut canvas, &image.to_rgba8(), 0, 0);
    DynamicImage::from(canvas).into_rgb8()
}

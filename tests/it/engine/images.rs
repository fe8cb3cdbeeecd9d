//! Images that are too large are scaled down, and one that is refused does not cost the others.

use std::io::Cursor;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use image::{GrayImage, ImageFormat, RgbImage};
use serde_json::json;

use crate::support::model::*;
use crate::support::scratch::Scratch;

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    GrayImage::new(width, height).write_to(&mut bytes, ImageFormat::Png).unwrap();
    bytes.into_inner()
}

fn sizes(request: &Request) -> Vec<(u32, u32)> {
    let decode = |base64| image::load_from_memory(&STANDARD.decode(base64).unwrap()).unwrap();
    request.media().into_iter().map(|(_, base64)| decode(base64)).map(|image| (image.width(), image.height())).collect()
}

fn reads(paths: &[&str]) -> Step {
    paths.iter().fold(nothing(), |step, path| step.calls("read", json!({"path": path})))
}

#[test]
fn a_tall_image_is_scaled_whether_attached_or_read_and_a_small_one_is_untouched() {
    let (scratch, model) = (Scratch::new(), Model::script([reads(&["tall.png"]), says("ok")]));
    scratch.write("tall.png", png(90, 9000)).write("small.png", png(8, 8));
    scratch.run(&model, &["-p", "see @tall.png @small.png"]).exits(0).warns("from 90x9000 to 20x2000");
    assert_eq!(sizes(&model.request(1)), [(20, 2000), (8, 8), (20, 2000)]);
    assert_eq!(model.request(1).media()[1].1, STANDARD.encode(png(8, 8)));
    assert!(model.request(1).last_result().contains("scaled down"));
}

#[test]
fn a_screenshot_of_too_many_bytes_is_sent_smaller() {
    let (scratch, model) = (Scratch::new(), Model::script([says("ok")]).api(Api::Messages));
    let mut noise = vec![0; 1200 * 1200 * 3];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    RgbImage::from_raw(1200, 1200, noise).unwrap().save(scratch.path("shot.png")).unwrap();
    scratch.run(&model, &["-p", "see @shot.png"]).exits(0);
    assert!(matches!(model.request(0).media()[..], [("image/jpeg", base64)] if base64.len() < 5_000_000));
}

#[test]
fn only_the_image_at_fault_is_removed_also_after_a_resume() {
    let damaged = png(8, 8)[..40].to_vec();
    for bad in [damaged, png(900, 900)] {
        let refused = STANDARD.encode(&bad);
        let has_bad = move |request: &Request| request.media().iter().any(|(_, base64)| *base64 == refused);
        let model = Model::script([reads(&["bad.png", "good.png"]), says("ok"), says("ok")])
            .when(has_bad, vec![fails(400, "Could not process image"); 9]);
        let scratch = Scratch::new();
        scratch.write("bad.png", bad).write("good.png", png(8, 8)).write("old.png", png(9, 9));
        scratch.run(&model, &["-p", "see @old.png"]).exits(0).warns("Going on without bad.png");
        scratch.run(&model, &["-c", "-p", "more"]).exits(0);
        assert_eq!(sizes(&model.request(3)), [(9, 9), (8, 8)]);
    }
}

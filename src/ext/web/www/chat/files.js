// Files on their way to the server, and stored ones on their way back.

import { request } from "../api.js";
import { button, el, icon } from "../dom.js";

const IMAGE_BYTES = 700_000;
const IMAGE_SIDE = 1600;
// A long screenshot keeps this much across, so that its text can be read, up to the length that providers take.
const LEAST_IMAGE_SIDE = 900;
const MOST_IMAGE_SIDE = 7900;

const stored = async url => (await request(`files/${url.split("/").pop()}`)).blob();

function storedImage(name, url) {
  const image = el("img", { alt: name });
  const frame = el("div", { className: "picture" }, [image]);
  image.onload = () => {
    URL.revokeObjectURL(image.src);
    if (image.naturalHeight > 2.5 * image.naturalWidth)
      Object.assign(frame, { className: "picture tall", tabIndex: 0 });
  };
  stored(url).then(
    blob => (image.src = URL.createObjectURL(blob)),
    () => (image.alt = "This image is not available."),
  );
  return frame;
}

export function attachment({ name, mimeType, url }) {
  const save = button(name, "download", async () => {
    // Without its own type, a file can never open as a page of this origin.
    const href = URL.createObjectURL(new Blob([await stored(url)], { type: "application/octet-stream" }));
    el("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  });
  save.prepend(icon("file"));
  const isImage = mimeType.startsWith("image/");
  // An image that came without a name has only that of its stored file.
  return el("div", { className: "attachment" }, [
    isImage && storedImage(name, url),
    !(isImage && url.endsWith(name)) && save,
  ]);
}

// A phone's photo is larger than a request may be, and than a model can use. Null if it is no photo.
async function asPhoto(file) {
  const bitmap = file.type.startsWith("image/") && (await createImageBitmap(file).catch(() => null));
  if (!bitmap) return null;
  if (file.size <= IMAGE_BYTES && /^image\/(png|jpeg|gif|webp)$/.test(file.type)) return file;
  const [short, long] = [bitmap.width, bitmap.height].sort((a, b) => a - b);
  const scale = Math.min(1, MOST_IMAGE_SIDE / long, Math.max(IMAGE_SIDE / long, LEAST_IMAGE_SIDE / short));
  const canvas = el("canvas", { width: bitmap.width * scale, height: bitmap.height * scale });
  const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "white" });
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
  return new Promise(resolve => canvas.toBlob(resolve, "image/jpeg", 0.85));
}

// Its content in base64, and for an image its type.
export async function encode(file, mostBytes) {
  const photo = await asPhoto(file);
  if ((photo ?? file).size > mostBytes) throw new Error("too large");
  const reader = new FileReader();
  await new Promise((onload, fail) => {
    Object.assign(reader, { onload, onerror: () => fail(new Error("cannot be read")) }).readAsDataURL(photo ?? file);
  });
  return { data: reader.result.split(",")[1] ?? "", mimeType: photo?.type };
}

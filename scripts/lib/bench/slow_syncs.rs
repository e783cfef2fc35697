//! A library to preload, which makes a program's syncs those of an SD card: 20 ms each, and one at a time.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> Option<extern "C" fn(c_int) -> c_int>;
}

fn slowly(name: &CStr, file: c_int) -> c_int {
    static CARD: Mutex<()> = Mutex::new(());
    let _card = CARD.lock().unwrap_or_else(PoisonError::into_inner);
    std::thread::sleep(Duration::from_millis(20));
    let next_library = usize::MAX as *mut c_void;
    // SAFETY: the names are of functions that take a descriptor and give a status.
    unsafe { dlsym(next_library, name.as_ptr()) }.map_or(-1, |sync| sync(file))
}

#[unsafe(no_mangle)]
pub extern "C" fn fsync(file: c_int) -> c_int {
    slowly(c"fsync", file)
}

#[unsafe(no_mangle)]
pub extern "C" fn fdatasync(file: c_int) -> c_int {
    slowly(c"fdatasync", file)
}

#[unsafe(no_mangle)]
pub extern "C" fn syncfs(file: c_int) -> c_int {
    slowly(c"syncfs", file)
}

/// Further tries of a warm-up, whose server may still be loading. Then it is left out.
pub const WARM_UP_RETRIES: u32 = 3;

//! The long connection's one protobuf message.

/// Fields 1 to 4 are numbers that must all be there, 5 is a header, and 8 the payload.
#[derive(Default)]
pub struct LinkFrame {
    numbers: [u64; 4],
    headers: Vec<(String, String)>,
    pub payload: Vec<u8>,
    /// The other fields as they came, since an answer is the same frame.
    others: Vec<u8>,
}

enum Field<'a> {
    Number(u64),
    Bytes(&'a [u8]),
}

fn read_number(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let groups = bytes.split_off(..length)?.iter().rev();
    Some(groups.fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn read_field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Field<'a>)> {
    let (key, number) = (read_number(bytes)?, read_number(bytes)?);
    match key & 7 {
        0 => Some((key >> 3, Field::Number(number))),
        2 => Some((
            key >> 3,
            Field::Bytes(bytes.split_off(..usize::try_from(number).ok()?)?),
        )),
        _ => None,
    }
}

fn write_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn write_field(out: &mut Vec<u8>, tag: u64, field: Field) {
    match field {
        Field::Number(number) => [tag << 3, number]
            .into_iter()
            .for_each(|part| write_number(out, part)),
        Field::Bytes(bytes) => {
            write_number(out, tag << 3 | 2);
            write_number(out, bytes.len() as u64);
            out.extend(bytes);
        }
    }
}

impl LinkFrame {
    pub fn ping(service: u64) -> LinkFrame {
        LinkFrame {
            numbers: [0, 0, service, 0],
            headers: vec![("type".into(), "ping".into())],
            ..LinkFrame::default()
        }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers
            .iter()
            .find(|(own, _)| own == name)
            .map_or("", |(_, value)| value)
    }

    pub fn decode(mut bytes: &[u8]) -> Option<LinkFrame> {
        let mut frame = LinkFrame::default();
        while !bytes.is_empty() {
            match read_field(&mut bytes)? {
                (tag @ 1..=4, Field::Number(number)) => frame.numbers[tag as usize - 1] = number,
                (5, Field::Bytes(mut pair)) => {
                    let mut texts = [String::new(), String::new()];
                    while let Some((tag @ 1..=2, Field::Bytes(text))) = read_field(&mut pair) {
                        texts[tag as usize - 1] = String::from_utf8_lossy(text).into_owned();
                    }
                    frame.headers.push(texts.into());
                }
                (8, Field::Bytes(payload)) => frame.payload = payload.to_vec(),
                (tag, field) => write_field(&mut frame.others, tag, field),
            }
        }
        Some(frame)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        for (tag, number) in (1..).zip(self.numbers) {
            write_field(&mut out, tag, Field::Number(number));
        }
        for (name, value) in &self.headers {
            let mut pair = Vec::new();
            write_field(&mut pair, 1, Field::Bytes(name.as_bytes()));
            write_field(&mut pair, 2, Field::Bytes(value.as_bytes()));
            write_field(&mut out, 5, Field::Bytes(&pair));
        }
        out.extend(&self.others);
        write_field(&mut out, 8, Field::Bytes(&self.payload));
        out
    }
}

//! Writes the digits of numbers without `format!`, which takes several times as long.

/// Appends a number, with zeros before it if it has fewer than `width` digits.
#[inline]
pub fn push_padded(out: &mut String, number: u32, width: usize) {
    let digit = |n: u32| char::from(b'0' + (n % 10) as u8);
    if width == 2 && number < 100 {
        out.push(digit(number / 10));
        out.push(digit(number));
        return;
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    out.extend(std::iter::repeat_n('0', width.saturating_sub(digits.len())));
    out.push_str(digits);
}

/// The shortest decimal that names a finite float or double, as its digits and its scale. The last digit is not zero.
pub fn shortest(number: impl ryu::Float) -> (i64, i32) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format_finite(number);
    let mut digits = 0;
    let mut scale = 0;
    let mut is_fraction = false;
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            b'-' => {}
            b'.' => is_fraction = true,
            b'e' => {
                scale -= text[at + 1..].parse().unwrap_or(0);
                break;
            }
            digit => {
                digits = digits * 10 + i64::from(digit - b'0');
                scale += i32::from(is_fraction);
            }
        }
    }
    if digits == 0 {
        return (0, 0);
    }
    while digits % 10 == 0 {
        digits /= 10;
        scale -= 1;
    }
    (if text.starts_with('-') { -digits } else { digits }, scale)
}

//! Where the letters of other scripts lie on a keyboard, so that shortcuts go by a key's place.

/// Each layout's characters, above those that the same keys have on a US keyboard.
#[rustfmt::skip]
const LAYOUTS: [[&str; 2]; 7] = [
    // Russian, and then what Ukrainian and Belarusian have in its place.
    ["ёйцукенгшщзхъфывапролджэячсмитьбюіїєў",
     "`qwertyuiop[]asdfghjkl;'zxcvbnm,.s]'o"],
    ["ЁЙЦУКЕНГШЩЗХЪФЫВАПРОЛДЖЭЯЧСМИТЬБЮІЇЄЎ",
     "~QWERTYUIOP{}ASDFGHJKL:\"ZXCVBNM<>S}\"O"],
    ["ςερτυθιοπασδφγηξκλζχψωβνμΕΡΤΥΘΙΟΠΑΣΔΦΓΗΞΚΛΖΧΨΩΒΝΜ",
     "wertyuiopasdfghjklzxcvbnmERTYUIOPASDFGHJKLZXCVBNM"],
    ["קראטוןםפשדגכעיחלךףזסבהנמצתץ",
     "ertyuiopasdfghjkl;zxcvbnm,."],
    ["ضصثقفغعهخحجدشسيبلاتنمكطئءؤرىةوزظ",
     "qwertyuiop[]asdfghjkl;'zxcvnm,./"],
    ["ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡ",
     "qwertyuiopasdfghjklzxcvbnm"],
    ["ๆไำพะัีรนยบลฟหกดเ้่าสวงผปแอิืทมใฝ",
     "qwertyuiop[]asdfghjkl;'zxcvbnm,./"],
];

pub fn us_character(character: char) -> Option<char> {
    let mut pairs = LAYOUTS.iter().flat_map(|[own, us]| own.chars().zip(us.chars()));
    pairs.find(|pair| pair.0 == character).map(|pair| pair.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rows_of_each_layout_line_up() {
        for [own, us] in LAYOUTS {
            assert_eq!(own.chars().count(), us.len(), "{own}");
        }
        assert_eq!("вδגيㅇกd".chars().filter_map(us_character).collect::<String>(), "dddddd");
    }
}

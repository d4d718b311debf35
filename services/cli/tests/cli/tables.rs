//! CSV and TSV as people save them.

use serde_json::json;

use crate::publisher::Publisher;

const PUSH: &str = "push @c t.csv --type T --id id";

#[test]
fn codes_stay_text_though_the_first_letter_comes_on_row_12000() {
    let publisher = Publisher::new();
    let code = |row: u32| if row == 12_000 { "2A004".into() } else { format!("{:05}", 1000 + row) };
    let rows: String = (1..=12_001)
        .map(|row| format!("{row},{},{}\n", code(row), code(row).trim_start_matches('0')))
        .collect();
    publisher.write("t.csv", format!("id,code,bare\n{rows}"));
    publisher.run(PUSH).expect(0, &["t.csv:12001 has \"2A004\""]);
    assert_eq!(publisher.json("get @c T 1")["data"], json!({"id": 1, "code": "01001", "bare": "1001"}));
    assert_eq!(publisher.json("get @c T 11000")["data"]["code"], "12000");
}

#[test]
fn no_column_changes_type_the_next_day() {
    let publisher = Publisher::new();
    publisher.write("t.csv", "id,code,n,long,later\n1,A1,5,12345678901234567890,\n");
    publisher.json(PUSH);
    publisher.write("t.csv", "id,code,n,long,later\n2,77,5.5,3,4\n");
    publisher.json(PUSH);
    assert_eq!(
        publisher.json("get @c T 2")["data"],
        json!({"id": 2, "code": "77", "n": 5.5, "long": "3", "later": "4"})
    );
    publisher.write("t.csv", "id,code,n,long,later\n3,77,007,3,4\n");
    publisher.run(PUSH).expect(3, &["t.csv:2: field /n: \"007\" is not a number"]);
}

#[test]
fn a_table_reads_the_same_however_it_was_saved() {
    let publisher = Publisher::new();
    publisher.write("t.csv", "id,name,size\n1,\"Zoë, \"\"Z\"\"\",1234.5\n2,Al,\n");
    let hash = publisher.json(PUSH)["hash"].clone();
    let saved: [(&[u8], &str); 7] = [
        ("\u{feff}id,name,size,\r\n1,\"Zoë, \"\"Z\"\"\",1234.5,\r\n,,,\r\n  \r\n2,Al,,".as_bytes(), ""),
        ("Sizes;;\r;;\rid;name;size\r1;\"Zoë, \"\"Z\"\"\";1.234,5\r2;Al;\r".as_bytes(), ""),
        ("size\tid\tname\n1234.5\t1\tZoë, \"Z\"\n\t2\tAl\n".as_bytes(), ""),
        ("id , name , size\n1, \"Zoë, \"\"Z\"\"\" , 1.2345e+3\n2, Al , \n".as_bytes(), ""),
        (b"sep=;\nid;name;size\n1;Zo\xeb, \"Z\";1234.5\n2;Al;\n", " --encoding windows-1252"),
        ("id,name,size\n1,\"Zoë, \"\"Z\"\"\",\"1,234.5\"\n2,Al,\n".as_bytes(), " --decimal point"),
        ("id,name,size\n1,\"Zoë, \"\"Z\"\"\",1234.5\n2,Al,\nTotal,,1234.5\n".as_bytes(), " --footer-rows 1"),
    ];
    for (index, (content, flags)) in saved.into_iter().enumerate() {
        publisher.write("t.csv", content);
        assert_eq!(
            publisher.json(&format!("push @c{index} t.csv --type T --id id{flags}"))["hash"],
            hash,
            "{index}"
        );
    }
}

#[test]
fn what_is_unclear_or_broken_is_named() {
    let publisher = Publisher::new();
    let broken: [(&[u8], &[&str]); 10] = [
        (b"id,name\n1,a\n2,Zo\xeb\n", &["t.csv:3", "--encoding"]),
        (b"id;n\n1;1.930\n2;12\n", &["t.csv:2", "\"1.930\"", "--decimal"]),
        (b"id,n\n1,\"1,930\"\n", &["t.csv:2", "--decimal"]),
        (b"id,name\n1,\"open\n2,b\n", &["t.csv:2", "never closed"]),
        (b"id,name\n1,\"open\n2,\"b\"\n", &["t.csv:2", "quotation mark"]),
        (b"id,name\n1,a,b\n2\n", &["t.csv:2: cell 3", "t.csv:3: the row has 1"]),
        (b"id,n\n1,2\nTotal,2\n", &["t.csv:3", "--footer-rows"]),
        (b"ID,name\n1,a\n", &["no column is named \"id\"", "\"ID\""]),
        (b"id,a,a\n1,2,3\n", &["two columns"]),
        (b"id,name\n", &["no records"]),
    ];
    for (content, said) in broken {
        publisher.write("t.csv", content);
        publisher.run(PUSH).expect(3, said);
    }
}

format: 1
nodes:
  audio:
    type: file
    sample_rate: 16000
    channel: mix
    channels: 1
    path: []
    timezone: null
  frontend: {type: log_mel, input: audio, window: 25ms, hop: 10ms, n_fft: null, taper: hann, magnitude: true, 
      centred: false, bands: 64, f_min: 125.0, f_max: 7500.0, scale: htk, triangles: kaldi, floor: 0.001}
  masking: {type: masking, input: frontend, bands: 0.0, frames: 0.0, ripple: 0.2}
  stem:
    type: separable_stem
    input: masking
    opening: 32
    channels: [48, 96, 96, 192, 208, 416]
    time_strides: [1, 2, 1, 2, 1, 2]
    band_strides: [1, 2, 1, 2, 1, 2]
    ranks: []
    silence: -6.9078
    average: false
  encoder:
    type: separable_stem
    input: stem
    opening: 0
    channels: [416, 416, 416, 416, 416, 768, 1024]
    time_strides: []
    band_strides: [1, 1, 1, 1, 1, 2]
    ranks: [144, 144, 144, 144, 144, 160, 208]
    silence: 0.0
    average: true
  scores:
    type: classifier
    input: encoder
    labels: [Speech, Child speech, Conversation, Narration, Babbling, Speech synthesizer, Shout, Bellow, Whoop,
      Yell, Children shouting, Screaming, Whispering, Laughter, Baby laughter, Giggle, Snicker, Belly laugh, 
        Chuckle, Crying, Baby cry, Whimper, Wail, Sigh, Singing, Choir, Yodeling, Chant, Mantra, Child singing,
      Synthetic singing, Rapping, Humming, Groan, Grunt, Whistling, Breathing, Wheeze, Snoring, Gasp, Pant, 
        Snort, Cough, Throat clearing, Person sneeze, Sniff, Run, Shuffle, Walk, Chewing, Biting, Gargling, 
        Stomach rumble, Burping, Hiccup, Fart, Hands, Finger snapping, Clapping, Heart sounds, Heart murmur, 
        Cheering, Applause, Chatter, Crowd, Hubbub, Children playing, Animal, Domestic animals, Dog, Dog bark, 
        Yip, Howl, Bow-wow, Growling, Whimper (dog), Cat, Purr, Meow, Hiss, Caterwaul, Livestock, Horse, 
        Clip-clop, Neigh, Cattle, Moo, Cowbell, Pig, Oink, Goat, Bleat, Sheep, Fowl, Chicken, Cluck, Rooster, 
        Turkey, Gobble, Duck, Quack, Goose, Honk, Wild animals, Roaring cats, Roar, Bird, Bird vocalization, 
        Chirp, Squawk, Pigeon, Coo, Crow, Caw, Owl, Hoot, Bird flight, Canidae, Rodents, Mouse, Patter, Insect,
      Cricket, Mosquito, Fly, Buzz, Bee, Frog, Croak, Snake, Rattle, Whale vocalization, Music, Musical 
        instrument, Plucked string instrument, Guitar, Electric guitar, Bass guitar, Acoustic guitar, Steel 
        guitar, Tapping (guitar technique), Strum, Banjo, Sitar, Mandolin, Zither, Ukulele, Keyboard (musical),
      Piano, Electric piano, Organ, Electronic organ, Hammond organ, Synthesizer, Sampler, Harpsichord, 
        Percussion, Drum kit, Drum machine, Drum, Snare drum, Rimshot, Drum roll, Bass drum, Timpani, Tabla, 
        Cymbal, Hi-hat, Wood block, Tambourine, Rattle (instrument), Maraca, Gong, Tubular bells, Mallet 
        percussion, Marimba, Glockenspiel, Vibraphone, Steelpan, Orchestra, Brass instrument, French horn, 
        Trumpet, Trombone, Bowed string instrument, String section, Violin, Pizzicato, Cello, Double bass, 
        Wind instrument, Flute, Saxophone, Clarinet, Harp, Bell, Church bell, Jingle bell, Bicycle bell, 
        Tuning fork, Chime, Wind chime, Change ringing (campanology), Harmonica, Accordion, Bagpipes, 
        Didgeridoo, Shofar, Theremin, Singing bowl, Scratching (performance technique), Pop music, Hip hop 
        music, Beatboxing, Rock music, Heavy metal, Punk rock, Grunge, Progressive rock, Rock and roll, 
        Psychedelic rock, Rhythm and blues, Soul music, Reggae, Country, Swing music, Bluegrass, Funk, Folk 
        music, Middle Eastern music, Jazz, Disco, Classical music, Opera, Electronic music, House music, 
        Techno, Dubstep, Drum and bass, Electronica, Electronic dance music, Ambient music, Trance music, 
        Music of Latin America, Salsa music, Flamenco, Blues, Music for children, New-age music, Vocal music, 
        A capella, Music of Africa, Afrobeat, Christian music, Gospel music, Music of Asia, Carnatic music, 
        Music of Bollywood, Ska, Traditional music, Independent music, Song, Background music, Theme music, 
        Jingle (music), Soundtrack music, Lullaby, Video game music, Christmas music, Dance music, Wedding 
        music, Happy music, Sad music, Tender music, Exciting music, Angry music, Scary music, Wind, Rustling 
        leaves, Wind noise (microphone), Thunderstorm, Thunder, Water, Rain, Raindrop, Rain on surface, Stream,
      Waterfall, Ocean, Sea waves, Steam, Gurgling, Fire, Fire crackling, Vehicle, Boat, Sailboat, Rowboat, 
        Motorboat, Ship, Motor vehicle (road), Car, Vehicle horn, Toot, Car alarm, Power windows, Skidding, 
        Tire squeal, Car passing by, Race car, Truck, Air brake, Air horn, Reversing beeps, Ice cream truck, 
        Bus, Emergency vehicle, Police car (siren), Ambulance (siren), Fire engine, Motorcycle, Traffic noise, 
        Rail transport, Train, Train whistle, Train horn, Railroad car, Train wheels squealing, Subway, 
        Aircraft, Aircraft engine, Jet engine, Propeller, Helicopter, Fixed-wing aircraft, Bicycle, Skateboard,
      Engine, Light engine (high frequency), Dental drill, Lawn mower, Chainsaw, Medium engine (mid frequency),
      Heavy engine (low frequency), Engine knocking, Engine starting, Idling, Accelerating, Door, Doorbell, 
        Ding-dong, Sliding door, Slam, Knock, Tap, Squeak, Cupboard open or close, Drawer open or close, 
        Dishes, Cutlery, Chopping (food), Frying (food), Microwave oven, Blender, Water tap, Sink (filling or 
        washing), Bathtub (filling or washing), Hair dryer, Toilet flush, Toothbrush, Electric toothbrush, 
        Vacuum cleaner, Zipper (clothing), Keys jangling, Coin (dropping), Scissors, Electric shaver, 
        Shuffling cards, Typing, Typewriter, Computer keyboard, Writing, Alarm, Telephone, Telephone bell 
        ringing, Ringtone, Telephone dialing, Dial tone, Busy signal, Alarm clock, Siren, Civil defense siren, 
        Buzzer, Smoke detector, Fire alarm, Foghorn, Whistle, Steam whistle, Mechanisms, Ratchet, Clock, Tick, 
        Clock tick, Gears, Pulleys, Sewing machine, Mechanical fan, Air conditioning, Cash register, Printer, 
        Camera, Single-lens reflex camera, Tools, Hammer, Jackhammer, Sawing, Filing (rasp), Sanding, Power 
        tool, Drill, Explosion, Gunshot, Machine gun, Fusillade, Artillery fire, Cap gun, Fireworks, 
        Firecracker, Burst, Eruption, Boom, Wood, Chop, Splinter, Crack, Glass, Chink, Shatter, Liquid, Splash,
      Slosh, Squish, Drip, Pour, Trickle, Gush, Fill (with liquid), Spray, Pump (liquid), Stir, Boiling, Sonar,
      Arrow, Whoosh, Thump, Thunk, Electronic tuner, Effects unit, Chorus effect, Basketball bounce, Bang, 
        Slap, Whack, Smash, Breaking, Bouncing, Whip, Flap, Scratch, Scrape, Rub, Roll, Crushing, Crumpling, 
        Tearing, Beep, Ping, Ding, Clang, Squeal, Creak, Rustle, Whir, Clatter, Sizzle, Clicking, 
        Clickety-clack, Rumble, Plop, Jingle, Hum, Zing, Boing, Crunch, Silence, Sine wave, Harmonic, Chirp 
        tone, Sound effect, Pulse, Inside, Inside (large room or hall), Inside (public space), Outside, 
        Outside (rural or natural), Reverberation, Echo, Noise, Environmental noise, Static, Mains hum, 
        Distortion, Sidetone, Cacophony, White noise, Pink noise, Throbbing, Vibration, Television, Radio, 
        Field recording]
    column: []
    pool: 160ms
    pooling: mean
    activation: sigmoid
  events:
    type: events
    input: scores
    on:
      '*': 0.35
      Speech: 0.709
      Baby cry: 0.806
      Person sneeze: 0.463
      Children playing: 0.12
      Rooster: 0.865
      Rain: 0.633
      Sea waves: 0.81
      Fire crackling: 0.775
      Vehicle horn: 0.12
      Helicopter: 0.964
      Chainsaw: 0.983
      Idling: 0.12
      Siren: 0.14
      Clock tick: 0.471
      Air conditioning: 0.12
      Jackhammer: 0.12
      Drill: 0.12
    off: null
    off_share: 0.5
    smoothing: 0ms
    min_duration: 160ms
    min_gap: 320ms
    lead: 1s
    labels: []
    report:
      '*': true
      Child speech: false
      Conversation: false
      Narration: false
      Babbling: false
      Speech synthesizer: false
      Bellow: false
      Whoop: false
      Yell: false
      Children shouting: false
      Baby laughter: false
      Giggle: false
      Snicker: false
      Belly laugh: false
      Chuckle: false
      Crying: false
      Whimper: false
      Choir: false
      Yodeling: false
      Chant: false
      Mantra: false
      Child singing: false
      Synthetic singing: false
      Rapping: false
      Breathing: false
      Throat clearing: false
      Hands: false
      Heart murmur: false
      Animal: false
      Domestic animals: false
      Dog: false
      Yip: false
      Bow-wow: false
      Purr: false
      Meow: false
      Caterwaul: false
      Livestock: false
      Clip-clop: false
      Neigh: false
      Moo: false
      Cowbell: false
      Oink: false
      Bleat: false
      Fowl: false
      Chicken: false
      Gobble: false
      Quack: false
      Honk: false
      Wild animals: false
      Roaring cats: false
      Bird vocalization: false
      Chirp: false
      Squawk: false
      Pigeon: false
      Coo: false
      Crow: false
      Caw: false
      Owl: false
      Hoot: false
      Bird flight: false
      Canidae: false
      Mouse: false
      Patter: false
      Cricket: false
      Mosquito: false
      Fly: false
      Buzz: false
      Bee: false
      Croak: false
      Snake: false
      Musical instrument: false
      Plucked string instrument: false
      Guitar: false
      Electric guitar: false
      Bass guitar: false
      Acoustic guitar: false
      Steel guitar: false
      Tapping (guitar technique): false
      Strum: false
      Banjo: false
      Sitar: false
      Mandolin: false
      Zither: false
      Ukulele: false
      Keyboard (musical): false
      Piano: false
      Electric piano: false
      Organ: false
      Electronic organ: false
      Hammond organ: false
      Synthesizer: false
      Sampler: false
      Harpsichord: false
      Percussion: false
      Drum kit: false
      Drum machine: false
      Drum: false
      Snare drum: false
      Rimshot: false
      Drum roll: false
      Bass drum: false
      Timpani: false
      Tabla: false
      Cymbal: false
      Hi-hat: false
      Wood block: false
      Tambourine: false
      Rattle (instrument): false
      Maraca: false
      Gong: false
      Tubular bells: false
      Mallet percussion: false
      Marimba: false
      Glockenspiel: false
      Vibraphone: false
      Steelpan: false
      Orchestra: false
      Brass instrument: false
      French horn: false
      Trumpet: false
      Trombone: false
      Bowed string instrument: false
      String section: false
      Violin: false
      Pizzicato: false
      Cello: false
      Double bass: false
      Wind instrument: false
      Flute: false
      Saxophone: false
      Clarinet: false
      Harp: false
      Church bell: false
      Jingle bell: false
      Bicycle bell: false
      Tuning fork: false
      Chime: false
      Wind chime: false
      Change ringing (campanology): false
      Harmonica: false
      Accordion: false
      Bagpipes: false
      Didgeridoo: false
      Shofar: false
      Theremin: false
      Singing bowl: false
      Scratching (performance technique): false
      Pop music: false
      Hip hop music: false
      Beatboxing: false
      Rock music: false
      Heavy metal: false
      Punk rock: false
      Grunge: false
      Progressive rock: false
      Rock and roll: false
      Psychedelic rock: false
      Rhythm and blues: false
      Soul music: false
      Reggae: false
      Country: false
      Swing music: false
      Bluegrass: false
      Funk: false
      Folk music: false
      Middle Eastern music: false
      Jazz: false
      Disco: false
      Classical music: false
      Opera: false
      Electronic music: false
      House music: false
      Techno: false
      Dubstep: false
      Drum and bass: false
      Electronica: false
      Electronic dance music: false
      Ambient music: false
      Trance music: false
      Music of Latin America: false
      Salsa music: false
      Flamenco: false
      Blues: false
      Music for children: false
      New-age music: false
      Vocal music: false
      A capella: false
      Music of Africa: false
      Afrobeat: false
      Christian music: false
      Gospel music: false
      Music of Asia: false
      Carnatic music: false
      Music of Bollywood: false
      Ska: false
      Traditional music: false
      Independent music: false
      Song: false
      Background music: false
      Theme music: false
      Jingle (music): false
      Soundtrack music: false
      Lullaby: false
      Video game music: false
      Christmas music: false
      Dance music: false
      Wedding music: false
      Happy music: false
      Sad music: false
      Tender music: false
      Exciting music: false
      Angry music: false
      Scary music: false
      Rustling leaves: false
      Wind noise (microphone): false
      Thunderstorm: false
      Water: false
      Raindrop: false
      Rain on surface: false
      Ocean: false
      Fire: false
      Vehicle: false
      Sailboat: false
      Rowboat: false
      Motorboat: false
      Ship: false
      Motor vehicle (road): false
      Toot: false
      Emergency vehicle: false
      Police car (siren): false
      Ambulance (siren): false
      Fire engine: false
      Rail transport: false
      Train whistle: false
      Train horn: false
      Railroad car: false
      Aircraft: false
      Aircraft engine: false
      Jet engine: false
      Propeller: false
      Engine: false
      Light engine (high frequency): false
      Dental drill: false
      Medium engine (mid frequency): false
      Heavy engine (low frequency): false
      Door: false
      Ding-dong: false
      Electric toothbrush: false
      Typewriter: false
      Computer keyboard: false
      Alarm: false
      Telephone bell ringing: false
      Ringtone: false
      Telephone dialing: false
      Dial tone: false
      Busy signal: false
      Civil defense siren: false
      Steam whistle: false
      Mechanisms: false
      Clock: false
      Tick: false
      Single-lens reflex camera: false
      Tools: false
      Power tool: false
      Explosion: false
      Machine gun: false
      Fusillade: false
      Artillery fire: false
      Cap gun: false
      Firecracker: false
      Wood: false
      Glass: false
      Liquid: false
      Slosh: false
      Trickle: false
      Gush: false
      Arrow: false
      Thunk: false
      Effects unit: false
      Chorus effect: false
      Breaking: false
      Clickety-clack: false
      Rumble: false
      Hum: false
      Silence: false
      Harmonic: false
      Chirp tone: false
      Sound effect: false
      Inside: false
      Inside (large room or hall): false
      Inside (public space): false
      Outside: false
      Outside (rural or natural): false
      Reverberation: false
      Echo: false
      Noise: false
      Environmental noise: false
      Static: false
      Mains hum: false
      Distortion: false
      Sidetone: false
      Cacophony: false
      White noise: false
      Pink noise: false
      Throbbing: false
      Vibration: false
      Field recording: false
    parents:
      Child speech: [Speech]
      Conversation: [Speech]
      Narration: [Speech]
      Babbling: [Speech]
      Speech synthesizer: [Speech]
      Bellow: [Shout]
      Whoop: [Shout]
      Yell: [Shout]
      Children shouting: [Shout]
      Baby laughter: [Laughter]
      Giggle: [Laughter]
      Snicker: [Laughter]
      Belly laugh: [Laughter]
      Chuckle: [Laughter]
      Baby cry: [Crying]
      Whimper: [Crying]
      Choir: [Musical instrument, Singing]
      Yodeling: [Singing]
      Chant: [Singing, Vocal music]
      Mantra: [Chant]
      Child singing: [Singing]
      Synthetic singing: [Singing]
      Rapping: [Singing]
      Wheeze: [Breathing]
      Snoring: [Breathing]
      Gasp: [Breathing]
      Pant: [Breathing]
      Snort: [Breathing]
      Throat clearing: [Cough]
      Finger snapping: [Hands]
      Clapping: [Hands]
      Heart murmur: [Heart sounds]
      Hubbub: [Noise]
      Domestic animals: [Animal]
      Dog: [Domestic animals]
      Dog bark: [Dog]
      Yip: [Dog]
      Howl: [Canidae, Dog]
      Bow-wow: [Dog]
      Growling: [Canidae, Cat, Dog, Roaring cats]
      Whimper (dog): [Dog]
      Cat: [Domestic animals]
      Purr: [Cat]
      Meow: [Cat]
      Hiss: [Cat, Snake, Steam]
      Caterwaul: [Cat]
      Livestock: [Animal]
      Horse: [Livestock]
      Clip-clop: [Clicking, Horse]
      Neigh: [Horse]
      Cattle: [Livestock]
      Moo: [Cattle]
      Cowbell: [Bell, Cattle, Percussion]
      Pig: [Livestock]
      Oink: [Pig]
      Goat: [Livestock]
      Bleat: [Goat, Sheep]
      Sheep: [Livestock]
      Fowl: [Livestock]
      Chicken: [Fowl]
      Cluck: [Chicken]
      Rooster: [Chicken]
      Turkey: [Fowl]
      Gobble: [Turkey]
      Duck: [Fowl]
      Quack: [Duck]
      Goose: [Fowl]
      Honk: [Goose]
      Wild animals: [Animal]
      Roaring cats: [Wild animals]
      Roar: [Roaring cats]
      Bird: [Wild animals]
      Bird vocalization: [Bird]
      Chirp: [Bird vocalization]
      Squawk: [Bird vocalization]
      Pigeon: [Bird]
      Coo: [Pigeon]
      Crow: [Bird]
      Caw: [Crow]
      Owl: [Bird]
      Hoot: [Owl]
      Bird flight: [Bird]
      Canidae: [Wild animals]
      Rodents: [Wild animals]
      Mouse: [Rodents]
      Patter: [Rodents]
      Insect: [Wild animals]
      Cricket: [Insect]
      Mosquito: [Insect]
      Fly: [Insect]
      Buzz: [Bee, Fly]
      Bee: [Insect]
      Frog: [Wild animals]
      Croak: [Frog]
      Snake: [Wild animals]
      Rattle: [Snake]
      Whale vocalization: [Wild animals]
      Musical instrument: [Music]
      Plucked string instrument: [Musical instrument]
      Guitar: [Plucked string instrument]
      Electric guitar: [Guitar]
      Bass guitar: [Guitar]
      Acoustic guitar: [Guitar]
      Steel guitar: [Guitar]
      Tapping (guitar technique): [Guitar]
      Strum: [Guitar]
      Banjo: [Plucked string instrument]
      Sitar: [Plucked string instrument]
      Mandolin: [Plucked string instrument]
      Zither: [Plucked string instrument]
      Ukulele: [Plucked string instrument]
      Keyboard (musical): [Musical instrument]
      Piano: [Keyboard (musical)]
      Electric piano: [Piano]
      Organ: [Keyboard (musical)]
      Electronic organ: [Organ]
      Hammond organ: [Organ]
      Synthesizer: [Keyboard (musical)]
      Sampler: [Synthesizer]
      Harpsichord: [Keyboard (musical)]
      Percussion: [Musical instrument]
      Drum kit: [Percussion]
      Drum machine: [Drum kit]
      Drum: [Percussion]
      Snare drum: [Drum]
      Rimshot: [Snare drum]
      Drum roll: [Snare drum]
      Bass drum: [Drum]
      Timpani: [Drum]
      Tabla: [Drum]
      Cymbal: [Percussion]
      Hi-hat: [Cymbal]
      Wood block: [Percussion]
      Tambourine: [Percussion]
      Rattle (instrument): [Percussion]
      Maraca: [Rattle (instrument)]
      Gong: [Percussion]
      Tubular bells: [Percussion]
      Mallet percussion: [Percussion]
      Marimba: [Mallet percussion]
      Glockenspiel: [Mallet percussion]
      Vibraphone: [Mallet percussion]
      Steelpan: [Mallet percussion]
      Orchestra: [Musical instrument]
      Brass instrument: [Musical instrument]
      French horn: [Brass instrument]
      Trumpet: [Brass instrument]
      Trombone: [Brass instrument]
      Bowed string instrument: [Musical instrument]
      String section: [Bowed string instrument]
      Violin: [Bowed string instrument]
      Pizzicato: [Violin]
      Cello: [Bowed string instrument]
      Double bass: [Bowed string instrument]
      Wind instrument: [Musical instrument]
      Flute: [Wind instrument]
      Saxophone: [Wind instrument]
      Clarinet: [Wind instrument]
      Harp: [Musical instrument]
      Bell: [Musical instrument]
      Church bell: [Bell]
      Jingle bell: [Bell]
      Bicycle bell: [Alarm, Bell, Bicycle]
      Tuning fork: [Bell]
      Chime: [Bell]
      Wind chime: [Chime]
      Change ringing (campanology): [Bell]
      Harmonica: [Musical instrument]
      Accordion: [Musical instrument]
      Bagpipes: [Musical instrument]
      Didgeridoo: [Musical instrument]
      Shofar: [Musical instrument]
      Theremin: [Musical instrument]
      Singing bowl: [Musical instrument]
      Scratching (performance technique): [Musical instrument]
      Pop music: [Music]
      Hip hop music: [Music]
      Beatboxing: [Hip hop music, Vocal music]
      Rock music: [Music]
      Heavy metal: [Rock music]
      Punk rock: [Rock music]
      Grunge: [Rock music]
      Progressive rock: [Rock music]
      Rock and roll: [Rock music]
      Psychedelic rock: [Rock music]
      Rhythm and blues: [Music]
      Soul music: [Music]
      Reggae: [Music]
      Country: [Music]
      Swing music: [Country]
      Bluegrass: [Country]
      Funk: [Music]
      Folk music: [Music]
      Middle Eastern music: [Music]
      Jazz: [Music]
      Disco: [Music]
      Classical music: [Music]
      Opera: [Classical music]
      Electronic music: [Music]
      House music: [Electronic music]
      Techno: [Electronic music]
      Dubstep: [Electronic music]
      Drum and bass: [Electronic music]
      Electronica: [Electronic music]
      Electronic dance music: [Electronic music]
      Ambient music: [Electronic music]
      Trance music: [Electronic music]
      Music of Latin America: [Music]
      Salsa music: [Music of Latin America]
      Flamenco: [Music of Latin America]
      Blues: [Music]
      Music for children: [Music]
      New-age music: [Music]
      Vocal music: [Music]
      A capella: [Vocal music]
      Music of Africa: [Music]
      Afrobeat: [Music of Africa]
      Christian music: [Music]
      Gospel music: [Christian music]
      Music of Asia: [Music]
      Carnatic music: [Music of Asia]
      Music of Bollywood: [Music of Asia]
      Ska: [Music]
      Traditional music: [Music]
      Independent music: [Music]
      Song: [Music]
      Background music: [Music]
      Theme music: [Music]
      Jingle (music): [Music]
      Soundtrack music: [Music]
      Lullaby: [Music]
      Video game music: [Music]
      Christmas music: [Music]
      Dance music: [Music]
      Wedding music: [Music]
      Happy music: [Music]
      Sad music: [Music]
      Tender music: [Music]
      Exciting music: [Music]
      Angry music: [Music]
      Scary music: [Music]
      Rustling leaves: [Wind]
      Wind noise (microphone): [Wind]
      Thunder: [Thunderstorm]
      Rain: [Water]
      Raindrop: [Rain]
      Rain on surface: [Rain]
      Stream: [Water]
      Waterfall: [Water]
      Ocean: [Water]
      Sea waves: [Ocean]
      Steam: [Water]
      Gurgling: [Water]
      Fire crackling: [Fire]
      Boat: [Vehicle]
      Sailboat: [Boat]
      Rowboat: [Boat]
      Motorboat: [Boat]
      Ship: [Boat]
      Motor vehicle (road): [Vehicle]
      Car: [Motor vehicle (road)]
      Vehicle horn: [Alarm, Car]
      Toot: [Vehicle horn]
      Car alarm: [Alarm, Car]
      Power windows: [Car]
      Skidding: [Car]
      Tire squeal: [Car]
      Car passing by: [Car]
      Race car: [Car]
      Truck: [Motor vehicle (road)]
      Air brake: [Truck]
      Air horn: [Alarm, Truck]
      Reversing beeps: [Truck]
      Ice cream truck: [Truck]
      Bus: [Motor vehicle (road)]
      Emergency vehicle: [Motor vehicle (road)]
      Police car (siren): [Emergency vehicle, Siren]
      Ambulance (siren): [Emergency vehicle, Siren]
      Fire engine: [Emergency vehicle, Siren]
      Motorcycle: [Motor vehicle (road)]
      Traffic noise: [Motor vehicle (road)]
      Rail transport: [Vehicle]
      Train: [Rail transport]
      Train whistle: [Train]
      Train horn: [Train]
      Railroad car: [Rail transport]
      Train wheels squealing: [Rail transport]
      Subway: [Rail transport]
      Aircraft: [Vehicle]
      Aircraft engine: [Aircraft]
      Jet engine: [Aircraft engine, Engine]
      Propeller: [Aircraft engine]
      Helicopter: [Aircraft]
      Fixed-wing aircraft: [Aircraft]
      Bicycle: [Vehicle]
      Skateboard: [Vehicle]
      Light engine (high frequency): [Engine]
      Dental drill: [Drill, Light engine (high frequency)]
      Lawn mower: [Light engine (high frequency)]
      Chainsaw: [Light engine (high frequency)]
      Medium engine (mid frequency): [Engine]
      Heavy engine (low frequency): [Engine]
      Engine knocking: [Engine]
      Engine starting: [Engine]
      Idling: [Engine]
      Accelerating: [Engine]
      Doorbell: [Alarm, Door]
      Ding-dong: [Doorbell]
      Sliding door: [Door]
      Slam: [Door]
      Knock: [Door]
      Tap: [Door]
      Squeak: [Door]
      Electric toothbrush: [Toothbrush]
      Typewriter: [Typing]
      Computer keyboard: [Typing]
      Telephone: [Alarm]
      Telephone bell ringing: [Telephone]
      Ringtone: [Telephone]
      Telephone dialing: [Telephone]
      Dial tone: [Telephone]
      Busy signal: [Telephone]
      Alarm clock: [Alarm]
      Siren: [Alarm]
      Civil defense siren: [Siren]
      Buzzer: [Alarm]
      Smoke detector: [Alarm]
      Fire alarm: [Alarm]
      Foghorn: [Alarm]
      Whistle: [Alarm]
      Steam whistle: [Whistle]
      Ratchet: [Mechanisms]
      Clock: [Mechanisms]
      Tick: [Clicking, Clock]
      Clock tick: [Clock]
      Gears: [Mechanisms]
      Pulleys: [Mechanisms]
      Sewing machine: [Mechanisms]
      Mechanical fan: [Mechanisms]
      Air conditioning: [Mechanisms]
      Cash register: [Mechanisms]
      Printer: [Mechanisms]
      Camera: [Mechanisms]
      Single-lens reflex camera: [Camera]
      Hammer: [Tools]
      Jackhammer: [Tools]
      Sawing: [Tools]
      Filing (rasp): [Tools]
      Sanding: [Tools]
      Power tool: [Tools]
      Drill: [Power tool]
      Gunshot: [Explosion]
      Machine gun: [Gunshot]
      Fusillade: [Gunshot]
      Artillery fire: [Gunshot]
      Cap gun: [Gunshot]
      Fireworks: [Explosion]
      Firecracker: [Fireworks]
      Burst: [Explosion]
      Eruption: [Explosion]
      Boom: [Explosion]
      Chop: [Wood]
      Splinter: [Wood]
      Crack: [Wood]
      Chink: [Glass]
      Shatter: [Glass]
      Splash: [Liquid]
      Slosh: [Splash]
      Squish: [Liquid]
      Drip: [Liquid]
      Pour: [Liquid]
      Trickle: [Pour]
      Gush: [Pour]
      Fill (with liquid): [Liquid]
      Spray: [Liquid]
      Pump (liquid): [Liquid]
      Stir: [Liquid]
      Boiling: [Liquid]
      Whoosh: [Arrow]
      Thump: [Arrow]
      Thunk: [Thump]
      Chorus effect: [Effects unit]
      Clickety-clack: [Clicking]
      Harmonic: [Sine wave]
      Chirp tone: [Sine wave]
      Environmental noise: [Noise]
      Static: [Noise]
      Mains hum: [Noise]
      Distortion: [Noise]
      Sidetone: [Noise]
      Cacophony: [Noise]
      White noise: [Noise]
      Pink noise: [Noise]
      Throbbing: [Noise]
      Vibration: [Noise]
  out: {type: event_table, input: events, onsets: false}
train:
  steps: null
  effort: 0.4
  brief: true
  batch: 16
  crop: 2s
  balance: true
  average: 0.2
  validation: auto
  on: 0.8
  marked_on: 0.5
  short_boost: 8.0
  thresholds: true
  freeze_loaded: [stem.opening, stem.block1, stem.block2]
  shortcut: stem
  background: null
  presume: true
  background_share: 0.4
  silence: 0.04
  precision: auto
  capture: false
  seed: 0
  optimizer: muon
  lr: 0.0015
  tune_lr: 0.0015
  node_lr: {scores: 0.01}
  schedule: cosine
  warmup: 0.1
  weight_decay: 0.0
  freeze: []
  share: 1.0
  objective: {type: frames, contrast: 1.0}
  augment:
    speed: {type: speed, low: 0.9, high: 1.1, chance: 1.0}
    shift: {type: shift, most: 0.7, chance: 0.25}
    mix: {type: mix, chance: 0.3, soft: false, least: 0.25}
    gain: {type: gain, low: -20.0, high: 6.0, chance: 1.0}
    noise: {type: noise, chance: 0.5, low: 10.0, high: 50.0, alone: 0.1}
trained:
  runs:
  - teacher: teacher
    fold: none
    steps: 14000
    recordings: 470
    start: start
    weights: 53ea443284cab85a
    curve:
    - {step: 1400, loss: 26.4043, validation_agreement: 0.4667, validation_embedding_error: 0.55}
    - {step: 2800, loss: 20.2468, validation_agreement: 0.4917, validation_embedding_error: 0.5241}
    - {step: 4200, loss: 19.29, validation_agreement: 0.55, validation_embedding_error: 0.4893}
    - {step: 5600, loss: 18.0898, validation_agreement: 0.5625, validation_embedding_error: 0.4759}
    - {step: 7000, loss: 17.5179, validation_agreement: 0.5208, validation_embedding_error: 0.4843}
    - {step: 8400, loss: 17.2656, validation_agreement: 0.5625, validation_embedding_error: 0.4587}
    - {step: 9800, loss: 16.7169, validation_agreement: 0.55, validation_embedding_error: 0.4355}
    - {step: 11200, loss: 16.4009, validation_agreement: 0.5458, validation_embedding_error: 0.4269}
    - {step: 12600, loss: 16.3508, validation_agreement: 0.55, validation_embedding_error: 0.4193}
    - {step: 14000, loss: 16.0321, validation_agreement: 0.55, validation_embedding_error: 0.4162}
    recipe:
      steps: 14000
      effort: 1.0
      batch: 10
      crop: 3200ms
      balance: true
      average: 0.05
      validation: 0.02
      on: null
      thresholds: true
      background: null
      background_share: 0.0
      precision: auto
      capture: false
      seed: 0
      optimizer: muon
      lr: 0.002
      tune_lr: 0.0012
      node_lr: {}
      schedule: linear
      warmup: 0.02
      weight_decay: 0.0
      freeze: []
      share: 1.0
      augment:
        speed: {type: speed, low: 0.7, high: 1.4, chance: 0.6}
        shift: {type: shift, most: 0.8, chance: 0.4}
        mix: {type: mix, chance: 0.35, soft: false, least: 0.15}
        equalise: {type: equalise, chance: 0.5, depth: 5.0}
        gain: {type: gain, low: -10.0, high: 3.0, chance: 1.0}
        noise: {type: noise, chance: 0.5, low: 8.0, high: 40.0, alone: 0.04}
      distill:
        temperature: 1.5
        embedding: 15.0
        window: 960ms
        labelled: 0.3
        truth: 8.0
        absent: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, 
            Rooster, Sea waves]
      degrade:
        reverb: {type: reverb, chance: 0.35, low: 0.15, high: 1.3, farthest: -18.0, nearest: 10.0}
        low_pass: {type: low_pass, chance: 0.3, low: 3000.0, high: 5000.0, bottom: 350.0}
        codec: {type: codec, chance: 0.15}
        gain: {type: gain, low: -50.0, high: 0.0, chance: 0.45}
  - teacher: teacher
    fold: none
    steps: 4000
    recordings: 473
    start: distilled
    weights: ccdc0fa6e338618d
    curve:
    - {step: 400, loss: 15.6962, validation_agreement: 0.7167, validation_embedding_error: 0.4107}
    - {step: 800, loss: 15.6184, validation_agreement: 0.7333, validation_embedding_error: 0.4097}
    - {step: 1200, loss: 15.667, validation_agreement: 0.7458, validation_embedding_error: 0.413}
    - {step: 1600, loss: 15.6104, validation_agreement: 0.75, validation_embedding_error: 0.4096}
    - {step: 2000, loss: 15.4519, validation_agreement: 0.7458, validation_embedding_error: 0.4036}
    - {step: 2400, loss: 15.2862, validation_agreement: 0.75, validation_embedding_error: 0.404}
    - {step: 2800, loss: 15.2972, validation_agreement: 0.7417, validation_embedding_error: 0.3996}
    - {step: 3200, loss: 15.0599, validation_agreement: 0.7292, validation_embedding_error: 0.3946}
    - {step: 3600, loss: 15.0622, validation_agreement: 0.7333, validation_embedding_error: 0.3891}
    - {step: 4000, loss: 14.8395, validation_agreement: 0.7417, validation_embedding_error: 0.3893}
    recipe:
      steps: 4000
      effort: 1.0
      batch: 10
      crop: 3200ms
      balance: true
      average: 0.05
      validation: 0.02
      on: null
      thresholds: true
      background: null
      background_share: 0.0
      precision: auto
      capture: false
      seed: 1
      optimizer: muon
      lr: 0.002
      tune_lr: 0.0006
      node_lr: {}
      schedule: linear
      warmup: 0.02
      weight_decay: 0.0
      freeze: []
      share: 1.0
      augment:
        speed: {type: speed, low: 0.85, high: 1.18, chance: 0.6}
        shift: {type: shift, most: 0.8, chance: 0.4}
        mix: {type: mix, chance: 0.35, soft: false, least: 0.15}
        equalise: {type: equalise, chance: 0.5, depth: 5.0}
        gain: {type: gain, low: -10.0, high: 3.0, chance: 1.0}
        noise: {type: noise, chance: 0.5, low: 8.0, high: 40.0, alone: 0.04}
      distill:
        temperature: 1.5
        embedding: 15.0
        window: 960ms
        labelled: 0.2
        truth: 8.0
        absent: [Baby cry, Chainsaw, Clock tick, Dog bark, Fire crackling, Helicopter, Person sneeze, Rain, 
            Rooster, Sea waves]
      degrade:
        reverb: {type: reverb, chance: 0.35, low: 0.15, high: 1.3, farthest: -18.0, nearest: 10.0}
        low_pass: {type: low_pass, chance: 0.3, low: 3000.0, high: 5000.0, bottom: 350.0}
        codec: {type: codec, chance: 0.15}
        gain: {type: gain, low: -50.0, high: 0.0, chance: 0.45}
